from datetime import UTC, date, datetime, timedelta
from functools import cache
from itertools import islice

import dagster as dg
import pytest
from dagster._utils.schedules import schedule_execution_time_iterator

from cdss_pipeline.defs.cohort import JOB
from cdss_pipeline.defs.run_tags import week_tags, weeks_of
from cdss_pipeline.engine.attempts import note_failure, note_publication
from cdss_pipeline.standalone.location import code_location
from cdss_pipeline.weeks import Weeks
from cdss_pipeline_tests.clinic import day, week

HOUR, THIS_WEEK = 3600, Weeks(week(2), week(2))


def requested(requests):
    return [weeks_of(request.tags) for request in requests]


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
def after(clinic, clock, instance):
    """The weeks that the sensor asks for, some seconds after 09:00 on the Wednesday of week 2.

    As the daemon does, it drops a request whose run key it has met.
    """
    start, cursor, keys = datetime(2026, 1, 21, 9, tzinfo=UTC), None, set()
    clinic.typical().write()
    load = cache(lambda: code_location(clinic.data, clinic.home))

    def evaluate(seconds, *, twice=False):
        nonlocal cursor
        for delay in range(1 + twice):  # A daemon that dies before it stores the cursor evaluates again.
            clock(start + timedelta(seconds=seconds + 5 * delay))
            context = dg.build_sensor_context(instance, cursor, definitions=load())
            result = load().resolve_sensor_def("input_changed").evaluate_tick(context)
            new = [request for request in result.run_requests if request.run_key not in keys]
            keys.update(request.run_key for request in new)
        cursor = result.cursor
        return requested(new)

    return evaluate


def test_a_tick_that_is_repeated_asks_for_no_second_run(after):
    assert after(0) == after(40, twice=True) == []


def test_the_sensor_retries_a_failed_week_less_and_less_often_and_then_stops(clinic, after):
    assert after(0) + after(40) + after(2 * HOUR) == [THIS_WEEK]
    note_failure(clinic.home, THIS_WEEK, "The disk is full")
    assert [hour for hour in range(3, 80) if after(hour * (HOUR + 1))] == [4, 6, 10, 18, 34]


def test_the_sensor_retries_its_own_run_that_died_while_starting_and_no_one_elses(clinic, after, instance):
    assert after(0) + after(40) == [THIS_WEEK]
    theirs = instance.add_run(
        dg.DagsterRun("theirs", status=dg.DagsterRunStatus.STARTED, tags={"dagster/partition": "eu"})
    )
    instance.add_run(dg.DagsterRun("theirs", status=dg.DagsterRunStatus.FAILURE, tags=week_tags(THIS_WEEK)))
    assert after(HOUR) + after(3 * HOUR) == []
    instance.add_run(dg.DagsterRun(JOB, status=dg.DagsterRunStatus.FAILURE, tags=week_tags(THIS_WEEK)))
    assert after(4 * HOUR) + after(6 * HOUR) == [THIS_WEEK]
    assert instance.get_run_by_id(theirs.run_id).status == dg.DagsterRunStatus.STARTED


def test_the_sensor_stops_retrying_once_the_week_is_published(clinic, after):
    note_failure(clinic.home, THIS_WEEK, "The disk is full")
    assert after(0) + after(40) + after(80) == [THIS_WEEK]
    note_publication(clinic.home, THIS_WEEK)
    assert after(2 * HOUR) == []


def test_the_sensor_wakes_when_a_stray_file_comes_and_when_it_goes_but_not_for_a_log(clinic, after):
    assert after(0) + after(40) == [THIS_WEEK]
    (clinic.data / "export.log").write_text("done")
    assert after(50) + after(90) == []
    (stray := clinic.data / "exclusions (1).csv").write_text("PATIENT_ID,PROTOCOL_ID\n")
    assert after(100) + after(140) == [THIS_WEEK]
    stray.unlink()
    assert after(200) + after(240) + after(280) == [THIS_WEEK]


@pytest.mark.slow
def test_the_sensor_wakes_on_accept_and_runs_the_failed_weeks_too(clinic, after):
    assert after(0) + after(40) == [THIS_WEEK]
    clinic.publish(week(0), week(2))
    assert after(80) == []
    clinic.rows["sessions"] = [row for row in clinic.rows["sessions"] if row["PATIENT_ID"] != "1"]
    note_failure(clinic.write().home, Weeks.holding(week(1)), "The input cannot be believed")
    assert after(100) + after(140) == [THIS_WEEK]
    assert clinic.cli("accept", "--reason", "They were entered in error") == 0
    assert after(150) + after(200) == [THIS_WEEK, Weeks.holding(week(1))]


def test_the_sensor_also_refreshes_last_weeks_plans_while_they_are_in_force(clinic, after):
    clinic.settings["week_anchor"] = "enrolment"
    clinic.write().publish(week(0), week(1))
    assert after(0) + after(40) == [Weeks(week(2), week(2)), Weeks(week(1), week(1))]


def test_input_that_is_unreadable_at_the_start_does_not_turn_off_catching_up(clinic, clock):
    (clinic.typical().write().publish(week(1)).data / "patients.csv").unlink()
    assert tick(clinic, clock, datetime(2026, 1, 26, 6, tzinfo=UTC))[1] == Weeks(week(2), week(2))


def test_the_sensor_waits_for_a_file_that_is_still_being_written(clinic, after):
    this_week = [THIS_WEEK]
    assert [after(0), after(40), after(80)] == [[], this_week, []]
    for seconds, piece in ((120, "4,2026-"), (160, "01-21,,1\n")):
        with (clinic.data / "patients.csv").open("a") as file:
            file.write(piece)
        assert after(seconds) == after(seconds + 10) == []
    assert [after(200), after(240)] == [this_week, []]
