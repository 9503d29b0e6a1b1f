"""What the pages say of patients whose story is known."""

import pytest

from cdss_pipeline.outputs.report.folder import forget_patient
from cdss_pipeline.outputs.report.site import write_weekly_report
from cdss_pipeline.weeks import Weeks
from cdss_pipeline_tests.clinic import day, week
from cdss_pipeline_tests.outputs.report.conftest import explanations, words


@pytest.fixture(scope="module")
def told(full_size):
    return explanations(full_size, week(2))


@pytest.mark.parametrize(
    ("patient", "adherence", "concerns"),
    [
        ("blank", "unknown", {}),
        ("retries", "100%", {}),
        ("days_off", "100%", {}),
        ("rises", "100%", {}),
        ("falls_14", "81%", {}),
        ("falls_15", "80%", {"Falling adherence": "from 95% to 80%"}),
        ("low", "40%", {"Low adherence": "played 40% of the prescribed time, and under 60% the week before"}),
        ("skipped", "0%", {"Skipped week": "played 0 of 35 sessions"}),
        (
            "inactive",
            "57%",
            {"Inactive": "nothing played on the last 3 therapy days", "Falling adherence": "from 100% to 57%"},
        ),
        ("leaves", "100%", {"Enrolment ends": "on Tue 20 Jan"}),
    ],
)
def test_adherence_and_concerns(told, pages, patient, adherence, concerns):
    assert told[patient].last_week.adherence == adherence
    assert {concern.title: concern.detail for concern in told[patient].concerns} == concerns
    row = " ".join([patient, *(f"{title} {detail}" for title, detail in concerns.items())])
    assert row in words(pages)


def test_a_short_plan_counts_the_days_that_apply(pages):
    assert "Proposed, for 2 days 50 min 10 sessions; a full week is 175 min" in words(pages, "leaves")
    assert "50 for 2 days" in words(pages)
    handout = words(pages, "leaves", "handout")
    assert "Tuesday" in handout and "Wednesday" not in handout


def test_the_dose_cites_its_orders_and_prescriptions(pages):
    said = words(pages, "days_off")
    assert "follows the prescriptions of the week from 12 January 2026" in said
    assert (
        "Order by Dr Vidal, with no end date: Fridays, Saturdays and Sundays off, keep Game 30. Reason: travels."
        in said
    )
    assert "Game 30. An order keeps it in the plan." in said
    assert "205 Game 5 Mon Thu Sat 2 min Mon 19 Jan" in words(pages, "prescribed")


def test_a_page_without_a_new_plan_says_what_to_do(pages):
    paused = words(pages, "paused")
    assert "The pause runs until 28 January 2026" in paused and "Reason: in hospital" in paused
    assert "End the prescriptions that still fall on Mon 19 Jan" in paused and "was on 18 January 2026" in paused
    assert "Assess the patient. If that was done by 19 January 2026" in words(pages, "held")
    assert "Ask why the patient" in (skipped := words(pages, "skipped")) and "was on 11 January 2026" in skipped
    assert "must be ended in RGS: 204 Game 4." in words(pages, "open_ended")
    assert not list(pages.glob("handout-held*")) + list(pages.glob("handout-paused*"))


def test_the_handout_is_what_is_prescribed_or_else_a_draft(pages):
    final, draft = words(pages, "prescribed", "handout"), words(pages, "rises", "handout")
    assert "Tuesday 20 January 2 min each Game 6 Game 7 Game 8 Game 9 Game 10 Wednesday" in final
    assert "Draft" not in final and "differs from the proposal" in final and "score" not in final + draft
    assert "Draft. This is a proposal" in draft and "5 min each" in draft
    assert "Excluded for this patient, and still prescribed: 204" in words(pages, "open_ended", "handout")


def test_no_week_is_called_skipped_if_nothing_was_due_or_something_was_played(clinic):
    clinic.enrol("not_due", start=day(4)), clinic.prescribe("not_due", 201, day(0), adherence=None)
    clinic.enrol("excluded"), clinic.prescribe("excluded", 201, day(0))
    clinic.prescribe("excluded", 202, day(1), adherence=None), clinic.add("exclusions", "excluded", 201, week(1))
    told = explanations(clinic.write().publish(week(1)), week(1))
    assert told["not_due"].summary.startswith("No session was due last week")
    assert told["excluded"].summary.startswith("None of last week’s games that can still be offered was played")
    assert not [c for e in told.values() for c in e.concerns if c.title in ("Skipped week", "Inactive")]


def test_a_patient_whose_day_has_not_come_has_the_plan_in_force(clinic, clock, capsys):
    clock(week(2))
    clinic.settings["week_anchor"] = "enrolment"
    clinic.enrol("monday"), clinic.enrol("thursday", start=day(3))
    out = clinic.folder / "out"
    assert clinic.write().publish(week(2)).cli("report", "--out", out) == 0
    assert "thursday Not made yet due Thu 22 Jan" in words(out)
    assert clinic.publish(week(1)).cli("report", "--out", out) == clinic.cli("explain", "thursday") == 0
    assert "in force until Wed 21 Jan" in words(out)
    assert "Thu 15 Fri 16 Sat 17 Sun 18 Mon 19 Tue 20 Wed 21" in words(out, "thursday")
    assert "starts on 22 January 2026 has not been made yet" in capsys.readouterr().out


@pytest.mark.slow
def test_a_preview_is_provisional_publishes_nothing_and_misses_no_day_to_come(clinic, clock):
    clock(day(11))  # A Friday.
    clinic.settings["days_per_week"] = 7
    clinic.enrol("1"), clinic.enrol("2")
    for number in range(14):
        clinic.prescribe("1", 201 + number % 2, day(number), adherence=1 if number < 11 else None)
        clinic.prescribe("2", 201, day(number), adherence=1 if number < 7 else None)
    clinic.write().publish(week(1))
    before, out = {path: path.stat().st_mtime_ns for path in clinic.home.path.rglob("*")}, clinic.folder / "out"
    assert clinic.cli("preview", "--out", out) == 0
    assert {path: path.stat().st_mtime_ns for path in clinic.home.path.rglob("*")} == before
    assert len(written := list(out.glob("*.html"))) == 5 and all("Provisional." in p.read_text() for p in written)
    assert "Week of 19 January 2026" in words(out) and "2 Nothing played yet played 0 of 4 sessions so far" in words(
        out
    )
    said = words(out, "1")
    assert "Played so far 4 of 4 100%" in said and "Inactive" not in said and "Falling" not in said
    assert "Also proposed this week, and not prescribed" in said and "last week" not in said
    assert 'class="missed"' not in (out / "patient-1.html").read_text()
    assert clinic.cli("preview", "--out", clinic.home.reports / str(week(2))) == 1


@pytest.mark.slow
def test_a_doubt_heads_the_cohort_page(clinic):
    clinic.typical(patients=list("123456")).add("exclusions", "2", 202)
    clinic.write().publish(week(2), believing=False).rows["exclusions"].clear()
    assert clinic.write().publish(week(3), believing=False).cli("report", "--out", clinic.folder / "out") == 0
    said = words(clinic.folder / "out")
    assert said.index("Doubts about the input") < said.lower().index("patient 2:") < said.index("Need attention")
    assert clinic.cli("report", "--week", week(2), "--out", clinic.folder / "out") == 0
    assert "Doubts" not in words(clinic.folder / "out")

    (index,) = write_weekly_report(clinic.home, Weeks.holding(week(3))).values()
    forget_patient(clinic.home, "2")
    assert "Patient (erased): the exclusion" in words(index.parent) and ">2</a>" not in index.read_text()
