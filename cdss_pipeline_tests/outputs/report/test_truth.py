"""Every kind of sentence and concern, against the rows that it speaks of, in random clinics."""

import re
from datetime import timedelta
from types import SimpleNamespace

import pytest

from cdss_pipeline.settings import load_settings
from cdss_pipeline_tests.clinic import day, week
from cdss_pipeline_tests.outputs.report import truth
from cdss_pipeline_tests.outputs.report.conftest import explanations
from cdss_pipeline_tests.strategies import random_clinic

SEEDS = range(3)  # Between them they have every kind.


def most_similar(c):
    return sorted(c.left, key=lambda other: (-round(c.similarity[c.replaced, other], 9), other))


def unpinned(c, *outcomes):
    return [key for key, row in c.decisions.items() if row["outcome"] in outcomes and key not in c.pinned]


def lags_most(c, label):
    column = {"recent adherence": "recent_adherence", "difficulty trend": "delta_dm", "fit": "ppf"}[label]
    parts = [p.components for p in c.e.protocols if p.components]
    lag = {name: c.p.components[name] - sum(part[name] for part in parts) / len(parts) for name in c.p.components}
    return lag[column] == min(lag.values())


# Each phrase of a protocol's sentence, and what must be so for it to be true. Groups are passed as arguments.
PHRASES = {
    r"played (\d+) of (\d+) sessions?": lambda c, played, due: (
        (int(played), int(due)) == (c.did.played, len(c.did.due))
    ),
    r"played \d+ sessions?, with none due": lambda c: c.did.sessions and not c.did.due,
    r"and (\d+) extra": lambda c, extra: len(c.did.sessions) >= c.did.played + int(extra),
    r"no session was due": lambda c: not c.did.due and not c.did.sessions,
    r"(\d+)% of the prescribed time": lambda c, share: c.did.least == int(share) == c.did.most,
    r"it scores below this patient’s average, mainly on ([a-z ]+)": lambda c, label: (
        c.decisions[c.key]["substitute"]
        and c.score[c.key] < sum(c.score.values()) / len(c.score)
        and lags_most(c, label)
    ),
    r"one game is changed each week, and this scores lowest of those that could be": lambda c: (
        c.score[c.key] < 1e-9 + min(c.score[key] for key in unpinned(c, "kept", "swapped"))
        and not any(c.decisions[key]["below_threshold"] for key in unpinned(c, "kept", "swapped", "trimmed", "stopped"))
    ),
    r"it is excluded for this patient": lambda c: c.key in [row.protocol_id for row in c.exclusions],
    r"it is not in the catalogue": lambda c: c.key not in c.catalogue,
    r"it is not on the list of allowed games": lambda c: c.key in c.catalogue and c.key not in c.allowed,
    r"its prescription was ended early on (\d+) \w+ \d+, so it rests": lambda c, day: (
        c.key in c.resting and c.key not in c.plan and int(day) in [each.ends.day for each in c.prescriptions]
    ),
    r"the plan has room for (\d+) games?, and other(?:s| kept games) (?:are kept by an order or )?rank higher": (
        lambda c, room: (
            int(room) == len(c.plan)
            and all(c.score[key] > c.score[c.key] - 1e-9 for key in unpinned(c, "kept", "swapped"))
        )
    ),
    r"an order keeps it(?: in the plan|, but)?": lambda c: c.key in c.pinned,
    r"it is due for a swap, but no other game is left to offer": lambda c: c.pool <= set(c.plan),
    r"it stays(, as nothing is swapped)?": lambda c, none: (
        c.key in c.plan and c.key in c.decisions and not (none and any(row["replaces"] for row in c.plan.values()))
    ),
    r"fills a free place, as one of the best (?:scoring games on offer|matches to .* assessment)": lambda c: all(
        c.score[other] < c.score[c.key] + 1e-9 for other in c.pool - set(c.plan)
    ),
    r"not played before": lambda c: not c.times_played,
    r"played (\d+) times? before": lambda c, times: c.times_played == int(times),
    r"replaces “game (\d+)” as": lambda c, replaced: c.replaced == int(replaced),
    r"the only untried game": lambda c: [other for other in c.left if not c.usage[other]] == [c.key],
    r"the most similar untried game": lambda c: next(o for o in most_similar(c) if not c.usage[o]) == c.key,
    r"the only game": lambda c: c.left == {c.key},
    r"the least played of the (\d+)( most similar)? games": lambda c, among, more: (
        (len(c.left) > int(among) if more else len(c.left) == int(among))
        and c.usage[c.key] == min(c.usage[other] for other in most_similar(c)[: int(among)])
    ),
    r"none of them untried": lambda c: all(c.usage[other] for other in c.left),
    r"left after the other swaps": lambda c: c.left < c.pool,
    r"on offer": lambda c: c.left == c.pool,
    r"it was stopped on (\d+) \w+ \d+": lambda c, day: int(day) in [each.ends.day for each in c.prescriptions],
    r"also proposed last week, and not prescribed": lambda c: c.key in c.proposed and c.key not in c.decisions,
}


def case_of(clinic, given, e):
    def rows(table, monday=e.week):
        found = clinic.tables[table]
        return {row["protocol_id"]: row for row in found if (row["week"], row["patient_id"]) == (monday, e.patient_id)}

    seventh, settings = e.plan_start + timedelta(days=6), load_settings(clinic.data).for_week(e.week)
    c = SimpleNamespace(e=e, settings=settings, decisions=rows("swap_decisions"), plan=rows("weekly_recommendations"))
    c.score, c.usage = ({key: row[name] for key, row in rows("scores").items()} for name in ("score", "usage"))
    c.orders = truth.in_force(given.orders, e.patient_id, e.plan_start, seventh)
    c.exclusions = truth.in_force(given.exclusions, e.patient_id, e.plan_start, seventh)
    c.pinned = {key for order in c.orders for key in order.keep}
    c.resting = {key for key, row in rows("stopped_protocols").items() if row["resting"]}
    c.pool = set(c.score) - set(c.decisions) - c.pinned - c.resting
    c.catalogue = [row.protocol_id for row in given.protocols]
    c.allowed = settings.allowed_protocols or [row.protocol_id for row in given.protocols if row.allowed]
    c.proposed = rows("weekly_recommendations", e.week - timedelta(days=7))
    c.similarity = {(r["protocol_id"], r["other_id"]): r["similarity"] for r in clinic.tables["protocol_similarity"]}
    return c


def check_sentence(c, given, p):
    e = c.e
    c.p, c.key, c.replaced = p, p.protocol_id, c.plan.get(p.protocol_id, {}).get("replaces")
    c.did = truth.week_of(given, e, 1, c.settings.session_seconds, c.key)
    c.left = c.pool - {
        key for key, row in c.plan.items() if c.replaced and (row["replaces"] or c.replaced) < c.replaced
    }
    c.prescriptions = [row for row in given.prescriptions if (row.patient_id, row.protocol_id) == (e.patient_id, c.key)]
    days = [e.start_date + timedelta(days=number) for number in range((e.plan_start - e.start_date).days)]
    c.times_played = sum(s.protocol_id == c.key for s in truth.performed(given, e.patient_id, days))
    rest = p.sentence.lower()
    for phrase, holds in PHRASES.items():
        if found := re.search(phrase, rest):
            assert holds(c, *found.groups()), (e.week, e.patient_id, p.sentence, phrase)
            rest = rest.replace(found[0], "")
            yield phrase
    assert not rest.strip(" ,;:."), f"Nothing checks {rest!r} in {p.sentence!r}"


def expected_concerns(c, given):
    e = c.e
    now, before = (truth.week_of(given, e, back, c.settings.session_seconds) for back in (1, 2))
    if e.branch == "paused":
        return {}
    if now.due and not now.sessions:
        return {"Skipped week": [0, len(now.due)]}
    found, played = {}, [s.session_date.date() for s in now.sessions + before.sessions]
    if (idle := len({day for day in now.due + before.due if not played or day > max(played)})) >= 3:
        found["Inactive"] = [idle]
    if now.due and before.due and before.least - now.most >= 15:
        found["Falling adherence"] = [before.least, now.most]
    elif now.due and now.most < 60:
        found["Low adherence"] = [now.most] + [60] * bool(before.due and before.most < 60)
    return found


def check_plan(c, given):
    e, dates = c.e, [c.e.plan_start + timedelta(days=n) for n in range((c.e.plan_end - c.e.plan_start).days + 1)]
    said = {each.title: [int(n) for n in re.findall(r"\d+", each.detail)] for each in e.concerns}
    of_activity = ("Skipped week", "Inactive", "Falling adherence", "Low adherence")
    assert {title: said[title] for title in of_activity if title in said} == expected_concerns(c, given)
    ends = next(row.end_date for row in given.patients if row.patient_id == e.patient_id)
    assert ("Enrolment ends" in said) == (ends == e.plan_end)
    assert ("Held" in said, "Paused" in said) == (e.branch == "held", e.branch == "paused")
    assert len(set(said) - {*of_activity, "Enrolment ends", "Held", "Paused", "Old assessment"}) == len(e.flags)
    assert "Less therapy" not in said or e.planned_minutes < e.prior_minutes
    assert not said.get("More therapy") or e.planned_minutes > e.prior_minutes

    lengths = [row["session_seconds"] for day in dates for row in c.plan.values() if day.weekday() in row["days"]]
    assert (e.sessions, e.minutes) == (len(lengths), sum(lengths) / 60)
    assert sum(line.startswith("Order") for line in e.dose) == len(c.orders)
    to_do = " ".join(e.to_do)
    ending = " ".join(step for step in e.to_do if step.startswith("Still prescribed"))
    for key, row in c.decisions.items():
        assert (f"{key} " in ending) == (key not in c.plan and row["still_prescribed"])
    unmet = " ".join(step for step in e.to_do if step.startswith("Review the order"))
    assert not c.plan or {int(key) for key in re.findall(r"\d+", unmet)} == c.pinned - set(c.plan)
    clash = any(
        truth.is_off(given, e.patient_id, day) and truth.prescribed_on(given, e.patient_id, day) for day in dates
    )
    assert ("which an order takes off" in to_do) == clash

    now = truth.week_of(given, e, 1, c.settings.session_seconds)
    counts = {"stays?": c.plan.keys() & c.decisions, "(?:is|are) new": c.plan.keys() - c.decisions.keys()}
    for words, keys in (counts | {"goe?s?": c.decisions.keys() - c.plan.keys()}).items():
        assert all(int(n) == len(keys) for n in re.findall(rf"(\d+) (?:games? )?{words}\b", e.summary))
    assert "Nothing was played" not in e.summary or (now.due and not now.sessions)
    assert "No session was due" not in e.summary or not now.due
    assert "can still be offered" not in e.summary or not [
        s for s in now.sessions if s.protocol_id in c.score.keys() & c.decisions
    ]
    yield from said


def kinds_checked(folder, seed):
    clinic = random_clinic(folder, seed)
    for row in clinic.rows["protocol_attributes"]:
        row["PROTOCOL_NAME"] = f"Game {row['PROTOCOL_ID']}"
    clinic.enrol("fades", end=day(9))  # Random patients seldom stop in mid-week.
    for number in range(7):
        clinic.prescribe("fades", row["PROTOCOL_ID"], day(number), adherence=1 if number <= seed % 6 else None)
    given = truth.inputs_of(clinic.write().publish(week(0), week(4)))
    names = ("scores", "swap_decisions", "weekly_recommendations", "stopped_protocols", "protocol_similarity")
    clinic.tables = {name: [row for (row,) in clinic.query(f"SELECT entry FROM {name} entry")] for name in names}
    for number in (1, 3, 4):
        for e in explanations(clinic, week(number)).values():
            case = case_of(clinic, given, e)
            yield from check_plan(case, given)
            for protocol in e.protocols:
                if protocol.change:
                    yield from check_sentence(case, given, protocol)


@pytest.mark.slow
def test_every_kind_of_sentence_is_true(tmp_path):
    seen = {kind for seed in SEEDS for kind in kinds_checked(tmp_path / str(seed), seed)}
    concerns = {"Skipped week", "Inactive", "Falling adherence", "Low adherence", "More therapy", "Less therapy"}
    assert {*PHRASES, *concerns, "Held", "Paused", "Enrolment ends"} - seen == set()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100, 115))
def test_sentences_are_true_in_many_more_clinics(tmp_path, seed):
    list(kinds_checked(tmp_path, seed))
