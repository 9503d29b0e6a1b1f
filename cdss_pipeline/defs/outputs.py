"""The assets that are made from what is published: the report, and the plans in the RGS database."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

import dagster as dg

from cdss_pipeline.defs.cohort import PUBLICATION, Cohort
from cdss_pipeline.defs.publication import only_these_weeks
from cdss_pipeline.defs.run_tags import in_backfill
from cdss_pipeline.defs.specs import code_block, spec
from cdss_pipeline.defs.steps import Step, step
from cdss_pipeline.errors import CdssError
from cdss_pipeline.outputs.report.site import write_weekly_report
from cdss_pipeline.outputs.staging.week import stage_week, weeks_to_stage
from cdss_pipeline.weeks import Weeks


def report(cohort: Cohort) -> dg.AssetsDefinition:
    own = spec(
        cohort,
        "clinician_report",
        group="outputs",
        deps=[PUBLICATION],
        source=write_weekly_report,
        description="Static pages for the latest week of a run, or for each week of a backfill. They are in:\n\n"
        + code_block(str(cohort.home.reports)),
        code_version="1",
        kinds={"html"},
    )

    @step(cohort, "clinician_report", [own], after_publication=True)
    def write_pages(step: Step) -> Iterator[Any]:
        weeks = step.run.weeks
        pages: dict[date, Path] = {}
        for each in map(Weeks.holding, weeks) if in_backfill(step.context.run.tags) else [weeks]:
            pages |= write_weekly_report(step.home, each)
        written = {week: {"path": dg.MetadataValue.path(index)} for week, index in pages.items()}
        yield from only_these_weeks(step, cohort, own, written, why_not="The week has no pages.")

    return write_pages


def staging(cohort: Cohort) -> dg.AssetsDefinition:
    why_not = "Only a week that is in force is staged, and only with `stage_plans`."
    own = spec(
        cohort,
        "staged_prescriptions",
        group="outputs",
        deps=[PUBLICATION],
        source=stage_week,
        description=f"Plans in the RGS database's `prescription_staging`, pending a clinician's review. {why_not}",
        code_version="1",
        kinds={"mysql"},
    )

    @step(cohort, "staged_prescriptions", [own], after_publication=True)
    def stage(step: Step) -> Iterator[Any]:
        run, written, problems = step.run, {}, []
        for week in weeks_to_stage(run, step.home) if run.settings.stage_plans else ():
            outcome = stage_week(run, step.home, week)
            unnamed = "Staging gave a warning that names a patient. `cdss stage --dry-run` shows it."
            for line in dict.fromkeys(note if step.names_patients else unnamed for note in outcome.notes):
                step.context.log.warning(line)
            written[week] = outcome.counts
            problems += outcome.problems
        yield from only_these_weeks(step, cohort, own, written, why_not=why_not)
        if problems:
            raise CdssError("\n".join(dict.fromkeys(problems)))

    return stage
