"""The clinician's report: static pages that work offline."""

import hashlib
import re
import shutil
from collections.abc import Sequence
from datetime import date, timedelta
from functools import cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import jinja2

from cdss_pipeline.files import output_folder
from cdss_pipeline.home import Home
from cdss_pipeline.outputs.explanation import Explanation, by_patient, explain, patient_scope
from cdss_pipeline.outputs.report.attention import cohort_rows
from cdss_pipeline.outputs.report.charts import History, histories
from cdss_pipeline.outputs.sentences import METRICS
from cdss_pipeline.warehouse.results import Record, Results, attach_history, open_results
from cdss_pipeline.weeks import WEEKDAYS, Weeks

ALL_PAGES_UP_TO = 300  # Patients. A larger cohort gets the pages that are asked for.
_PAGES_AT_ONCE = 500
_PAGES = Path(__file__).with_name("pages")


def write_weekly_report(home: Home, weeks: Weeks) -> Path:
    """The pages of the run's latest week. Older pages of its other weeks would now be wrong, and are removed."""
    with open_results(home) as published:
        week = published.latest_of(list(weeks))
        for other in weeks:
            if other != week:
                shutil.rmtree(home.reports / str(other), ignore_errors=True)
        return write_report(published, week, output_folder(home.reports) / str(week))


def write_report(
    published: Results, week: date, out: Path, asked_for: Sequence[str] = (), *, everyone: bool = False
) -> Path:
    """Returns the cohort page."""
    attach_history(published)
    cohort = {row["patient_id"]: row for row in cohort_rows(published, week)}
    explain(published, week, [patient for patient in asked_for if patient not in cohort])  # Says what is wrong.
    patients = list(cohort if everyone or len(cohort) <= ALL_PAGES_UP_TO else dict.fromkeys(asked_for))

    _write_assets(output_folder(out), charts=bool(patients))
    for stale in out.glob("patient-*.html"):
        stale.unlink()
    remaining = iter(patients)
    while chunk := list(islice(remaining, _PAGES_AT_ONCE)):
        _write_patient_pages(published, week, out, [cohort[patient] for patient in chunk])
    for patient in patients:
        cohort[patient]["page"] = page_name(patient)
    followed = published.records(f"FROM cohort_concordance WHERE week = DATE '{week}' - 7")
    page = (
        _templates()
        .get_template("cohort.html")
        .render(week=week, rows=list(cohort.values()), has_every_page=len(patients) == len(cohort), followed=followed)
    )
    (out / "index.html").write_text(page, encoding="utf-8")
    return out / "index.html"


def page_name(patient_id: str) -> str:
    """Safe in any folder and URL, and distinct even where file names ignore case."""
    slug = re.sub(r"[^a-z0-9]+", "-", patient_id.lower())[:40]
    suffix = "" if slug == patient_id else "_" + hashlib.sha256(patient_id.encode()).hexdigest()[:12]
    return f"patient-{slug}{suffix}.html"


def _write_patient_pages(published: Results, week: date, out: Path, rows: Sequence[Record]) -> None:
    patients = [row["patient_id"] for row in rows]
    scope, settings = patient_scope(week, patients), published.settings(week)
    series = histories(published, week, patients)
    revisions = by_patient(published, f"FROM plan_revisions WHERE {scope} ORDER BY revision")
    subscales = by_patient(
        published,
        f"""SELECT patient_id, subscale, deficit, coalesce(avg(contribution) FILTER (days IS NOT NULL), 0) AS share,
               arg_max(protocol_id, (contribution, -protocol_id)) FILTER (days IS NOT NULL AND contribution > 0) AS best
        FROM (FROM ppf_contributions WHERE {scope}) JOIN (FROM patient_deficits WHERE {scope})
            USING (patient_id, subscale)
        LEFT JOIN (FROM weekly_recommendations WHERE {scope}) USING (patient_id, protocol_id)
        GROUP BY ALL ORDER BY round(share, 9) DESC, subscale""",
    )
    template = _templates().get_template("patient.html")
    for row, explanation in zip(rows, explain(published, week, patients), strict=True):
        patient, history = explanation.patient_id, series[explanation.patient_id]
        scored = [protocol for protocol in explanation.protocols if protocol.components]
        charted = sorted((p for p in scored if p.protocol_id in history), key=lambda protocol: not protocol.change)
        page = template.render(
            e=explanation,
            row=row,
            week=week,
            settings=settings,
            dates={day.weekday(): day for day in (explanation.plan_start + timedelta(days=n) for n in range(7))},
            scored=scored,
            charted=charted,
            labels={protocol.protocol_id: protocol.label for protocol in scored},
            subscales=subscales[patient],
            revision=revisions[patient][-1],
            history_moved=_history_moved(explanation, history),
            data={
                "planStart": str(explanation.plan_start),
                "threshold": explanation.threshold,
                "scores": [[p.label, bool(p.days), *(round(p.components[m], 4) for m in METRICS)] for p in scored],
                "histories": {protocol.protocol_id: history[protocol.protocol_id] for protocol in charted},
            },
        )
        (out / page_name(patient)).write_text(page, encoding="utf-8")


def _history_moved(explanation: Explanation, history: dict[int, History]) -> bool:
    """Whether the input now has other sessions before this plan's day than the plan was made from."""
    usage = {protocol_id: series["usage"] for protocol_id, series in history.items()}
    return any(usage.get(p.protocol_id, 0) != p.usage for p in explanation.protocols if p.components)


def _write_assets(out: Path, *, charts: bool) -> None:
    sources = [_PAGES / "report.css", _PAGES / "cohort.js", _PAGES / "patient.js"]
    if charts:
        plotly = find_spec("plotly")  # Only its script is used, so it is never imported.
        assert plotly and plotly.origin
        sources.append(Path(plotly.origin).parent / "package_data" / "plotly.min.js")
    for source in sources:
        shutil.copyfile(source, out / source.name)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.globals["weekdays"] = WEEKDAYS
    templates.filters["number"] = lambda value: "missing" if value is None else f"{value:z.3f}"
    templates.filters["percent"] = lambda value: "–" if value is None else f"{value:.0%}"
    templates.filters["day"] = lambda day: f"{day.day} {day:%B %Y}"
    return templates
