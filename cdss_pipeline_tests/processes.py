"""Real processes: the command, and the UI with its daemon."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import requests

CDSS = [sys.executable, "-m", "cdss_pipeline"]
_BACKFILL = """mutation($parameters: LaunchBackfillParams!) {
    launchPartitionBackfill(backfillParams: $parameters) { __typename ... on PythonError { message } } }"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Timed out waiting for {what}"
        time.sleep(0.5)
    return result


class Ui:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def graphql(self, query, **variables):
        return requests.post(f"{self.url}/graphql", json={"query": query, "variables": variables}, timeout=60).json()[
            "data"
        ]

    def is_up(self):
        with suppress(requests.ConnectionError):
            return self.graphql("{ assetNodes { id } }")["assetNodes"]
        return False

    def runs(self):
        """The newest first, with their tags as a dict."""
        query = "{ runsOrError { ... on Runs { results { id status startTime endTime tags { key value } } } } }"
        runs = self.graphql(query)["runsOrError"]["results"]
        return [run | {"tags": {tag["key"]: tag["value"] for tag in run["tags"]}} for run in runs]

    def finished(self, tag):
        """The runs that have this tag, once there are some and all have ended."""
        runs = [run for run in self.runs() if tag in run["tags"]]
        return all(run["status"] in ("SUCCESS", "FAILURE") for run in runs) and runs

    def backfill(self, weeks):
        repository = {"repositoryLocationName": "cdss_pipeline.definitions", "repositoryName": "__repository__"}
        selector = {"partitionSetName": "weekly_plans_partition_set", "repositorySelector": repository}
        parameters = {"selector": selector, "partitionNames": list(map(str, weeks))}
        result = self.graphql(_BACKFILL, parameters=parameters)["launchPartitionBackfill"]
        assert result["__typename"] == "LaunchBackfillSuccess", result


@contextmanager
def serving(command, **options):
    """Runs `command --port N` until the block ends."""
    ui = Ui(port := free_port())
    with subprocess.Popen([*map(str, command), "--port", str(port)], start_new_session=True, **options) as process:
        try:
            wait_for(lambda: process.poll() is not None or ui.is_up(), "the UI")
            assert process.poll() is None, "The UI did not start"
            yield ui
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def running_ui(data, home, **options):
    return serving([*CDSS, "ui", data, "--home", home], **options)
