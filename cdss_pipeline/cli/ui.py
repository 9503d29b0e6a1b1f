"""`cdss ui`."""

import os
import signal
import socket
import sys
from argparse import Namespace

from cdss_pipeline.cli.console import say
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.settings import load_settings
from cdss_pipeline.standalone.instance import fail_unstarted_runs, open_instance

LOOPBACK = "127.0.0.1"


def main(options: Namespace) -> None:
    load_settings(options.data)
    try:
        socket.create_server((LOOPBACK, options.port)).close()
    except (OSError, OverflowError):
        raise CdssError(
            f"Port {options.port} cannot be used; another program may have it. Choose another with --port."
        ) from None
    home = Home(options.home.resolve())
    home.create()
    with open_instance(home, say) as instance:
        fail_unstarted_runs(instance)

    say(f"Starting the UI at http://{LOOPBACK}:{options.port}. The schedule runs while it does; Ctrl-C stops both.")
    folders = {"CDSS_DATA": options.data.absolute(), "CDSS_HOME": home.path, "DAGSTER_HOME": home.dagster}
    environment = {"PYTHONWARNINGS": "ignore", **os.environ, **{name: str(path) for name, path in folders.items()}}
    # A shell starts a background job with Ctrl-C ignored, and Dagster would then ignore `kill` as well.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.chdir(home.dagster)  # Dagster would read a dagster.yaml or .env of the current folder.
    command = [
        "dagster",
        "dev",
        "--module-name",
        "cdss_pipeline.definitions",
        "--host",
        LOOPBACK,
        "--port",
        str(options.port),
    ]
    os.execve(sys.executable, [sys.executable, "-m", *command, "--log-level", "warning"], environment)
