"""The command line. A command's module is imported only when it runs, so that help answers at once."""

import importlib
import os
import sys
from collections.abc import Sequence

from cdss_pipeline.cli.arguments import build_parser
from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import printable


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    try:
        from cdss_pipeline.engine.machine_faults import plain_errors
        from cdss_pipeline.home import Home

        with plain_errors():
            if getattr(options, "home", None) and (home := Home(options.home)).erasures.exists():
                importlib.import_module("cdss_pipeline.cli.erase").finish_interrupted(home)
            status: int | None = importlib.import_module(f"cdss_pipeline.cli.{options.command}").main(options)
    except CdssError as error:
        print(printable(str(error)), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has gone.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status or 0
