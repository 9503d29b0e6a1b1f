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

_LAUNCHED = "{ ... on LaunchRunSuccess { run { id } } ... on PythonError { message } }"
_LOADED = """{ assetNodes { id } workspaceOrError { ... on Workspace {
    locationEntries { locationOrLoadError { ... on PythonError { message } } } } } }"""
LOCATION = "cdss_pipeline.definitions"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, what, seconds=600, pause=0.5):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Timed out waiting for {what}"
        time.sleep(pause)
    return result


class Ui:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def graphql(self, query, **variables):
        return requests.post(f"{self.url}/graphql", json={"query": query, "variables": variables}, timeout=300).json()[
            "data"
        ]

    def is_up(self):
        with suppress(requests.ConnectionError):
            answer = self.graphql(_LOADED)
            assert "message" not in str(answer["workspaceOrError"]), answer
            return answer["assetNodes"]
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

    def status(self, run_id):
        return next(run["status"] for run in self.runs() if run["id"] == run_id)

    def outcome(self, run_id):
        return wait_for(lambda: {self.status(run_id)} & {"SUCCESS", "FAILURE", "CANCELED"}, "a run to end").pop()

    def launch(self, job, tags, assets=None, location=LOCATION):
        selector = {"repositoryLocationName": location, "repositoryName": "__repository__", "jobName": job}
        selector |= {"assetSelection": [{"path": [name]} for name in assets]} if assets else {}
        metadata = {"tags": [{"key": key, "value": value} for key, value in tags.items()]}
        query = f"mutation($run: ExecutionParams!) {{ launchRun(executionParams: $run) {_LAUNCHED} }}"
        return self.graphql(query, run={"selector": selector, "executionMetadata": metadata})["launchRun"]["run"]["id"]

    def rerun_from_failure(self, run_id):
        query = f"mutation($run: ReexecutionParams) {{ launchRunReexecution(reexecutionParams: $run) {_LAUNCHED} }}"
        answer = self.graphql(query, run={"parentRunId": run_id, "strategy": "FROM_FAILURE"})
        return answer["launchRunReexecution"]["run"]["id"]

    def backfill_outcome(self):
        query = "{ partitionBackfillsOrError { ... on PartitionBackfills { results { status } } } }"

        def ended():
            backfills = self.graphql(query)["partitionBackfillsOrError"]["results"]
            return [each["status"] for each in backfills if each["status"].startswith(("COMPLETED", "FAILED"))]

        return wait_for(ended, "the backfill")[0]

    def backfill_assets(self, paths, weeks):
        parameters = {"assetSelection": [{"path": path} for path in paths], "partitionNames": list(map(str, weeks))}
        result = self.graphql(_BACKFILL, parameters=parameters)["launchPartitionBackfill"]
        assert result["__typename"] == "LaunchBackfillSuccess", result

    def backfill(self, weeks):
        repository = {"repositoryLocationName": LOCATION, "repositoryName": "__repository__"}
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
