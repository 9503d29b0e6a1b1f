"""Publishing a run: all its weeks or none."""

from datetime import date

from cdss_pipeline.engine.graph import all_assets, code_versions, computed_assets, layout
from cdss_pipeline.engine.run import Run
from cdss_pipeline.home import Home
from cdss_pipeline.warehouse.draft import drafting
from cdss_pipeline.warehouse.keeping import keep_input
from cdss_pipeline.warehouse.readiness import require_ready
from cdss_pipeline.warehouse.revisions import Provenance, write_inputs, write_results


def publish(run: Run, home: Home) -> dict[date, int]:
    """Whatever the run has not yet computed and checked, it does first. Returns each week's number of new revisions."""
    require_ready(run.db, home, run.settings.timezone)
    run.compute()
    for asset in computed_assets():
        if asset.bulky:
            run.discard(asset)
    revised: dict[date, int] = {}
    with drafting(run.db, home):
        write_inputs(run.db)
        fingerprint, input_id = run.read_inputs().fingerprint, keep_input(run.db, home, run.today)
        for context in run.contexts:
            provenance = Provenance(run.run_id, context.settings.recorded, fingerprint, code_versions(), input_id)
            revised |= write_results(context.db, layout(), context.weeks, provenance)
            for writer in (writer for asset in all_assets() for writer in asset.writers):
                writer(context.db, context)
    home.remember_data_folder(run.data)
    return revised
