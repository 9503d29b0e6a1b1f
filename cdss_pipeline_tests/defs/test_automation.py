from datetime import UTC, date, datetime, timedelta
from itertools import islice

import dagster as dg
import pytest
from dagster._utils.schedules import schedule_execution_time_iterator

from cdss_pipeline.defs.build import code_location
from cdss_pipeline.standalone.instance import week_tags, weeks_of
from cdss_pipeline.weeks import Weeks, monday_of, today
from cdss_pipeline_tests.clinic import day, week
from cdss_pipeline_tests.processes import running_ui, wait_for


def requested(requests):
    return [weeks_of(dg.DagsterRun("job", tags=request.tags)) for request in requests]


def tick(clinic, clock, moment):
    clock(moment)
    definitions = code_location(clinic.data, clinic.home)
    context = dg.build_schedule_context(
        scheduled_execution_time=moment, repository_def=definitions.get_repository_def()
    )
    return requested(definitions.resolve_schedule_def("plan_the_week").evaluate_tick(context).run_requests)


@pytest.mark.parametrize(
    "expected",
    [
        ["2026-03-22T23:30", "2026-03-29T22:30"],  # The clocks go forward.
        ["2026-10-18T22:30", "2026-10-25T23:30"],  # They go back.
        ["2026-12-27T23:30", "2027-01-03T23:30"],  # A year with 53 weeks ends.
    ],
)
def test_mondays_in_madrid_when_it_is_still_sunday_in_utc(clinic, clock, expected):
    clinic.settings |= {"timezone": "Europe/Madrid", "schedule_time": "00:30"}
    schedule = code_location(clinic.typical().write().data, clinic.home).resolve_schedule_def("plan_the_week")
    assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING
    moments = [datetime.fromisoformat(text).replace(tzinfo=UTC) for text in expected]
    ticks = schedule_execution_time_iterator(
        moments[0].timestamp() - 86400, schedule.cron_schedule, schedule.execution_timezone
    )
    assert [each.timestamp() for each in islice(ticks, 2)] == [moment.timestamp() for moment in moments]
    for moment in moments:
        monday = moment.date() + timedelta(days=1)
        assert tick(clinic, clock, moment) == [Weeks(monday, monday)]


def test_sessions_keep_their_madrid_day_across_both_clock_changes(clinic):
    clinic.settings["timezone"] = "Europe/Madrid"
    clinic.enrol("1")
    for moment in ("2026-03-22T22:30Z", "2026-03-29T22:30Z", "2026-10-18T22:30Z", "2026-10-25T22:30Z"):
        clinic.prescribe("1", 201, day(0))["SESSION_DATE"] = moment
    days = [row[5].date() for row in clinic.write().read()[1]["sessions"]]
    assert days == [date(2026, 3, 22), date(2026, 3, 30), date(2026, 10, 19), date(2026, 10, 25)]


def test_missed_and_unfinished_weeks_are_caught_up(clinic, clock):
    clinic.settings["week_anchor"] = "enrolment"
    clinic.typical().enrol("fridays", start=day(4))
    clock(day(15))
    clinic.write().publish(week(1), week(2))  # Friday's plan of the last is still to come.
    assert code_location(clinic.data, clinic.home).resolve_schedule_def("plan_the_week").cron_schedule == "0 6 * * *"
    assert tick(clinic, clock, datetime(2026, 2, 10, 6, tzinfo=UTC)) == [
        Weeks(week(5), week(5)),
        Weeks(week(2), week(4)),
    ]


@pytest.fixture
def instance():
    return dg.DagsterInstance.ephemeral()


@pytest.fixture
def after(clinic, clock, instance):
    """The weeks that the sensor asks for, some seconds after 09:00 on the Wednesday of week 2."""
    start, cursor = datetime(2026, 1, 21, 9, tzinfo=UTC), None
    clinic.typical().write().home.create()

    def evaluate(seconds):
        nonlocal cursor
        clock(start + timedelta(seconds=seconds))
        definitions = code_location(clinic.data, clinic.home)
        context = dg.build_sensor_context(instance, cursor, definitions=definitions)
        result = definitions.resolve_sensor_def("input_changed").evaluate_tick(context)
        cursor = result.cursor
        return requested(result.run_requests)

    return evaluate


def test_the_sensor_retries_a_failed_week_each_hour(after, instance):
    assert [bool(after(seconds)) for seconds in (0, 40, 4000)] == [False, True, False]
    instance.add_run(dg.DagsterRun("job", status=dg.DagsterRunStatus.FAILURE, tags=week_tags(Weeks(week(2), week(2)))))
    assert [bool(after(seconds)) for seconds in (5000, 8000, 8010)] == [False, True, False]


def test_the_sensor_also_refreshes_last_weeks_plans_while_they_are_in_force(clinic, after):
    clinic.settings["week_anchor"] = "enrolment"
    clinic.write().publish(week(0), week(1))
    assert after(0) + after(40) == [Weeks(week(2), week(2)), Weeks(week(1), week(1))]


def test_input_that_is_unreadable_at_the_start_does_not_turn_off_catching_up(clinic, clock):
    (clinic.typical().write().publish(week(1)).data / "patients.csv").unlink()
    assert tick(clinic, clock, datetime(2026, 1, 26, 6, tzinfo=UTC))[1] == Weeks(week(2), week(2))


def test_the_sensor_waits_for_a_file_that_is_still_being_written(clinic, after):
    this_week = [Weeks(week(2), week(2))]
    assert [after(0), after(40), after(80)] == [[], this_week, []]
    for seconds, piece in ((120, "4,2026-"), (160, "01-21,,1\n")):
        with (clinic.data / "patients.csv").open("a") as file:
            file.write(piece)
        assert after(seconds) == after(seconds + 10) == []
    assert [after(200), after(240)] == [this_week, []]


@pytest.mark.slow
def test_the_real_daemon_ticks_catches_up_and_notices_a_new_patient(clinic):
    soon = datetime.now(UTC) + timedelta(seconds=120)
    current = monday_of(today("UTC"))
    clinic.settings |= {"week_anchor": "enrolment", "schedule_time": f"{soon:%H:%M}"}
    clinic.enrol("1", start=(first := current - timedelta(weeks=3)))
    assert clinic.write().cli("run", "--week", first) == 0
    with running_ui(clinic.data, clinic.home.path) as ui:
        assert ui.runs()[-1]["status"] == "SUCCESS"  # The CLI's run.
        scheduled = wait_for(lambda: ui.finished("dagster/schedule_name"), "a schedule tick", seconds=300)
        assert {run["status"] for run in scheduled} == {"SUCCESS"}
        assert str(monday_of(today("UTC"))) in {run["tags"].get("dagster/partition") for run in scheduled}
        wait_for(lambda: clinic.value("SELECT count(*) FROM patient_weeks") >= 4, "the missed weeks")
        clinic.enrol("2", start=today("UTC"))
        clinic.write()
        wait_for(lambda: clinic.query("FROM weekly_recommendations WHERE patient_id = '2'"), "the sensor's run")
