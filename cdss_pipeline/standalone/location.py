"""The definitions as a home's own UI serves them."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import dagster as dg

from cdss_pipeline.defs.build import definitions
from cdss_pipeline.defs.cohort import Cohort
from cdss_pipeline.defs.resource import CdssResource
from cdss_pipeline.engine.run import Run, home_run
from cdss_pipeline.home import Home
from cdss_pipeline.standalone.event_log import EventLog


class HomeResource(CdssResource):
    """A cohort's data folder, and the home that holds its results and its run history."""

    def open_run(self, on_wait: Callable[[str], object]) -> AbstractContextManager[Run]:
        return home_run(Path(self.data), Home(Path(self.home)), on_wait)

    def may_name_patients(self, instance: dg.DagsterInstance) -> bool:
        """A history in the home is as private as the results are, and erasure reaches it."""
        events, own = instance.event_log_storage, Home(Path(self.home)).dagster / "history"
        return self.show_patients or (isinstance(events, EventLog) and events.folder.resolve() == own.resolve())


def code_location(data: Path, home: Home) -> dg.Definitions:
    cohort = Cohort.load(data, home)
    own = definitions(cohort, HomeResource(data=str(data), home=str(home.path)), staged=cohort.settings.stage_plans)
    return dg.Definitions.merge(own, dg.Definitions(executor=dg.in_process_executor))  # For runs from the graph too.
