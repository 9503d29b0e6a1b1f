"""`cdss status`."""

from argparse import Namespace

from cdss_pipeline.cli.console import say, say_table
from cdss_pipeline.engine.status import week_statuses, weeks_in_force
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.settings import load_settings
from cdss_pipeline.standalone.instance import failed_weeks
from cdss_pipeline.warehouse.results import published_weeks
from cdss_pipeline.weeks import ONE_WEEK

RECENT = 4 * ONE_WEEK  # An old week that cannot be computed must not sound the alarm for ever.


def main(options: Namespace) -> int:
    home = Home(options.home)
    data = options.data or home.require_runs()
    failed, published = failed_weeks(home), published_weeks(home)
    try:
        statuses = week_statuses(data, home, failed)
    except CdssError:
        known = dict.fromkeys((row["week"] for row in published), "published") | dict.fromkeys(failed, "failed")
        if known:
            say_table(sorted(known.items()))
            say("Whether these weeks are current cannot be told, because the input cannot be read:")
        raise
    say(f"{home.path}, against {data}")
    say_table([(status.week, status.state, status.why) for status in statuses])
    states = {status.week: status.state for status in statuses}
    if {"outdated", "failed"} & set(states.values()):
        say("To recompute them: cdss run DATA --outdated")
    if "failed" in states.values():
        say("A failed run's page in `cdss ui` has its cause.")
    if "missing" in states.values():
        say("To fill a gap: cdss run DATA --from DATE --to DATE")
    in_force = weeks_in_force(load_settings(data))
    recently_failed = any(week > in_force.last - RECENT for week in failed)
    return int(
        options.check and (recently_failed or any(states.get(week, "current") != "current" for week in in_force))
    )
