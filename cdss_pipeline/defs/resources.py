"""The one resource: a run of the pipeline, which has the home to itself."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dagster as dg

from cdss_pipeline.engine.machine_faults import plain_errors
from cdss_pipeline.engine.run import Run, home_run
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.standalone.instance import weeks_of


@contextmanager
def as_failure() -> Iterator[None]:
    try:
        with plain_errors():
            yield
    except CdssError as error:
        raise dg.Failure(str(error), allow_retries=False) from None


def run_resource(data: Path, home: Home, begun: Run | None = None) -> dg.ResourceDefinition:
    """The CLI passes the run that it has `begun`: it reads the input first, to know which weeks there are."""

    def provide(context: dg.InitResourceContext) -> Iterator[Run]:
        assert context.run and context.log
        with ExitStack() as stack:
            with as_failure():
                run = begun or stack.enter_context(home_run(data, home, context.log.info))
            run.run_id = context.run.run_id
            run.choose(weeks_of(context.run) or run.weeks)
            yield run

    return dg.ResourceDefinition(provide, description="The data folder, its settings, and the home's working tables.")
