"""The line that heads every page of a week whose latest run failed. It names no patient, and no reason."""

from collections.abc import Iterable
from datetime import date

from markupsafe import escape

from cdss_pipeline.engine.attempts import failed_weeks
from cdss_pipeline.home import Home
from cdss_pipeline.outputs.explanation.revisions import run_failed
from cdss_pipeline.outputs.report.folder import FAILED, INDEX, Folder
from cdss_pipeline.weeks import ONE_WEEK


def with_failures(page: str, weeks: Iterable[date]) -> str:
    missing = "".join(line for line in map(_line, weeks) if line not in page)
    return page.replace("<main>", f"<main>{missing}", 1)


def mark_pages(home: Home, weeks: Iterable[date]) -> None:
    """Add the line to these weeks' pages in the home, or take it off. It reads no results, which may be the fault."""
    failed = failed_weeks(home)
    for week in weeks:
        # A plan that starts in mid-week is also on the next week's pages.
        for shown_in in (week,) if week in failed else (week, week + ONE_WEEK):
            folder = Folder(home.reports / str(shown_in))
            for path in (*folder.path.glob(INDEX), *(folder.path / name for name in folder.pages())):
                page = path.read_text(encoding="utf-8", errors="replace")
                marked = with_failures(page, [week]) if week in failed else page.replace(_line(week), "")
                if marked != page:
                    folder.write(path.name, marked)


def _line(week: date) -> str:
    return FAILED.format(escape(run_failed(week)))
