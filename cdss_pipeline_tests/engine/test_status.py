"""A week is outdated exactly if a rerun would change it, and the cause is the real one."""

import random
import shutil

import pytest
import yaml

from cdss_pipeline.engine.run import scratch_run
from cdss_pipeline.engine.status import assess
from cdss_pipeline.settings import load_settings
from cdss_pipeline_tests.clinic import Clinic, day, week


def statuses(clinic):
    with scratch_run(clinic.write().data, load_settings(clinic.data), clinic.home) as run:
        run.believing = True
        return assess(run, clinic.home, failed=())


@pytest.fixture
def published(clinic, clock):
    """Weeks 0 to 2 have finished, and week 3 is in force."""
    clock(week(3))
    return clinic.typical().write().publish(week(0), week(3))


def test_later_rows_outdate_nothing_and_a_late_one_only_its_patient(published):
    published.prescribe("1", 201, day(21))
    published.add("clinical_scores", "1", day(40), 1, 1, 1)
    assert {each.state for each in statuses(published)} == {"current"}
    published.prescribe("2", 201, day(10), starts=day(7))
    found = statuses(published)
    assert [each.state for each in found] == ["current", "current", "outdated", "outdated"]
    assert "1 patient, through late or corrected prescriptions or late or corrected sessions" in found[2].why
    assert not found[2].advice


@pytest.mark.slow
def test_an_undated_setting_is_named_and_the_amendment_that_is_offered_keeps_finished_weeks(published):
    published.settings["alpha"] = 0.1
    found = statuses(published)
    assert [each.state for each in found] == ["current", "outdated", "outdated", "outdated"]
    assert "changed settings (alpha)" in found[1].why and "put back `alpha: 0.5`" in found[1].advice
    published.settings |= {"alpha": 0.5, **yaml.safe_load(found[1].advice.split("cdss.yaml:")[1])}
    assert [each.state for each in statuses(published)] == ["current", "current", "current", "outdated"]
    assert {each.state for each in statuses(published.publish(week(0), week(3)))} == {"current"}
    assert published.query("SELECT DISTINCT week FROM plan_revisions WHERE revision > 1") == [(week(3),)]


def test_a_whitelist_edit_is_named_and_offered_as_an_amendment(published):
    (published.data / "protocol_whitelist.yaml").write_text(
        "recommendations: {allowed_protocols: [201, 202, 203, 204]}"
    )
    first = statuses(published)[0]
    assert first.why.endswith("3 patients, through the changed whitelist")
    assert f"{{from: {week(3)}, reason: WHY, allowed_protocols: [201, 202, 203, 204]}}" in first.advice


def test_a_new_code_version_is_looked_into(published, monkeypatch):
    from cdss_pipeline.assets import scores

    monkeypatch.setattr(scores, "count_before", lambda mask, counted=scores.count_before: 2 * counted(mask))
    assert {each.state for each in statuses(published)} == {"current"}
    monkeypatch.setitem(vars(scores.scores), "code_version", "next")
    assert statuses(published)[1].why.endswith("3 patients, through new code for scores")


def edit(clinic, pick, now):
    """One of the things that happen to an export, up to the week `now`."""
    patient, row, date = pick.choice("1234"), pick.choice(clinic.rows["sessions"]), day(pick.randrange(7 * now + 7))
    pick.choice(
        [
            lambda: clinic.prescribe(patient, pick.randint(201, 208), date, seconds=pick.choice([None, 120])),
            lambda: clinic.rows["sessions"].remove(row),
            lambda: row.update(DM_VALUE=row["SESSION_ID"] and pick.random()),
            lambda: row.update(PRESCRIPTION_ENDING_DATE=pick.choice([None, row["PRESCRIPTION_STARTING_DATE"]])),
            lambda: row.update(STATUS="LOST"),
            lambda: clinic.add("clinical_scores", patient, date, pick.randint(0, 18), 2, 2),
            lambda: clinic.add("exclusions", patient, pick.randint(201, 208), date),
            lambda: clinic.add("orders", patient, date, pick.choice([None, date]), session_seconds=200, keep=205),
            lambda: clinic.add("orders", patient, date, date, pause=1),
            lambda: pick.choice(clinic.rows["patients"]).update(END_DATE=day(pick.randrange(3, 40))),
            lambda: pick.choice(clinic.rows["protocol_attributes"]).update(REACH=pick.random()),
            lambda: clinic.settings.setdefault("amendments", []).append({"from": date, "alpha": pick.random()}),
        ]
    )()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_after_random_edits_status_foresees_a_rerun_which_equals_an_empty_homes(tmp_path, clock, seed):
    pick, clinic = random.Random(seed), Clinic(tmp_path / "used").typical(patients="123", weeks=4)
    clinic.enrol("4", start=day(2))
    clinic.settings["week_anchor"] = pick.choice(["monday", "enrolment"])
    clock(day(13))
    clinic.write().publish(week(0), week(1))
    for now in (2, 3, 4):
        clock(day(7 * now + 6))
        clinic.write().publish(week(now))
        for _ in range(3):
            edit(clinic, pick, now)
        foreseen = {each.week for each in statuses(clinic) if each.state == "outdated"}
        clinic.publish(week(0), week(now))
        revised = "SELECT DISTINCT week FROM plan_revisions WHERE revision > 1 AND made_at >= (FROM last_run)"
        last_run = "WITH last_run AS (SELECT published_at - INTERVAL 1 HOUR FROM inputs ORDER BY input_id DESC LIMIT 1)"
        assert foreseen == {each for (each,) in clinic.query(f"{last_run} {revised}")}

    fresh = Clinic(tmp_path / "fresh")
    shutil.copytree(clinic.data, fresh.data, dirs_exist_ok=True)
    assert clinic.results() == fresh.publish(week(0), week(4)).results()


def test_an_order_that_cannot_be_met_makes_a_revision_that_tells_of_it(published, capsys):
    published.add("exclusions", "1", 208, week(3))
    published.write().publish(week(3)).add("orders", "1", week(3), keep=208)
    assert [each.why for each in statuses(published) if each.state == "outdated"] == [
        "a rerun would change the results of 1 patient, through changed orders"
    ]
    assert published.publish(week(3)).cli("explain", "1") == 0
    assert "Review the order that keeps 208" in capsys.readouterr().out
