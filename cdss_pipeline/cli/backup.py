"""`cdss backup`."""

from argparse import Namespace

from cdss_pipeline.cli.console import say
from cdss_pipeline.home import Home
from cdss_pipeline.warehouse.backup import back_up


def main(options: Namespace) -> None:
    back_up(Home(options.home), Home(options.out))
    say(
        f"Backed up {options.home} to {options.out}, which only you can read. It holds patient data.",
        "It is a working home: give it as --home, or move it into the home's place to restore it.",
    )
