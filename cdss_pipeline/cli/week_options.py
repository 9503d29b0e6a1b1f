"""From --week, --from, --to and --all to weeks."""

from argparse import Namespace

from cdss_pipeline.engine.run import Run
from cdss_pipeline.errors import CdssError
from cdss_pipeline.weeks import ONE_WEEK, Weeks

MAX_WEEKS = 1_100


def check_week_options(options: Namespace) -> None:
    ways = [options.week, options.first or options.last, options.all, getattr(options, "outdated", False)]
    if sum(map(bool, ways)) > 1:
        raise CdssError("The weeks are chosen in two ways. Give one of --week, --from with --to, --all or --outdated.")
    if bool(options.first) != bool(options.last):
        raise CdssError("A range needs both ends. Give --from DATE --to DATE.")
    if options.first and options.first > options.last:
        raise CdssError(f"--from {options.first} is after --to {options.last}. Swap them.")


def chosen_weeks(options: Namespace, run: Run) -> Weeks | None:
    if options.all and (first := run.read_inputs().first_enrolment):
        newest = run.read_inputs().newest_session
        weeks = Weeks.holding(first, max(first, newest + ONE_WEEK if newest else first))
    elif options.week or options.first:
        weeks = Weeks.holding(options.week or options.first, options.last)
    else:
        return None
    if len(weeks) > MAX_WEEKS:
        raise CdssError(
            f"The {weeks} are over {MAX_WEEKS:,}, the limit for one run. Check the dates, or split the range."
        )
    return weeks
