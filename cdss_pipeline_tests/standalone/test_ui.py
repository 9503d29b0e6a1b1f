"""The Dagster UI, in a real browser."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from cdss_pipeline.standalone.instance import open_instance
from cdss_pipeline_tests.clinic import week
from cdss_pipeline_tests.defs.instigators import stop_sensor
from cdss_pipeline_tests.processes import LOCATION, running_ui, serving, wait_for

pytestmark = pytest.mark.slow
expect.set_options(timeout=180_000)


def launch_backfill(page, first, last):
    page.get_by_role("button", name="Materialize all").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("button", name="Last 90 days").click()
    page.get_by_role("menuitem", name="All").click()
    dialog.get_by_role("textbox").first.fill(f"[{first}...{last}]")
    dialog.get_by_role("textbox").first.press("Enter")
    dialog.get_by_role("button", name=re.compile("^Launch")).click()
    expect(dialog).to_be_hidden()


def test_lineage_and_a_backfill_with_checks_for_each_week(clinic, page):
    page.set_default_timeout(180_000)
    page.set_viewport_size({"width": 1600, "height": 2600})  # The graph draws only the assets that are in view.
    clinic.typical(weeks=4).write().home.create()
    with open_instance(clinic.home) as instance:
        stop_sensor(instance, LOCATION, "input_changed")
    with running_ui(clinic.data, clinic.home.path) as ui:
        page.goto(f"{ui.url}/asset-groups")
        expect(page.get_by_text("metrics").first).to_be_visible()
        page.keyboard.press("Alt+e")
        for asset in ("session_history", "recent_adherence", "delta_dm", "ppf", "scores", "swap_decisions"):
            expect(page.locator("foreignObject").get_by_text(asset, exact=True).first).to_be_attached()

        launch_backfill(page, week(0), week(3))
        assert ui.backfill_outcome() == "COMPLETED_SUCCESS"
        assert clinic.value(f"SELECT count(DISTINCT run_id) FROM plan_revisions WHERE week <= '{week(3)}'") == 1
        assert clinic.value(f"SELECT count(*) FROM patient_weeks WHERE week <= '{week(3)}'") == 12

        page.goto(f"{ui.url}/assets/scores")
        expect(page.locator("code", has_text="score = w₀")).to_be_visible()
        page.goto(f"{ui.url}/assets/scores?view=partitions&partition={week(2)}")
        expect(page.get_by_text("preview").first).to_be_visible()
        page.goto(f"{ui.url}/assets/scores?view=checks")
        expect(page.get_by_role("tab", name="Partitions")).to_have_count(2)  # The asset's, and then the check's.
        page.get_by_role("tab", name="Partitions").last.click()
        selection = page.get_by_placeholder(re.compile("^ex: "))
        selection.fill(f"[{week(0)}...{week(3)}]")
        selection.press("Enter")
        expect(page.get_by_text("Passed (4)")).to_be_visible()

        before = len(ui.runs())
        page.get_by_role("button", name="Execute all").click()
        wait_for(lambda: len(ui.runs()) > before, "the checks' run")
        assert ui.outcome(ui.runs()[0]["id"]) == "SUCCESS"


def test_dagsters_own_command_serves_the_demo_from_the_checkouts_files(demo, tmp_path):
    shutil.copytree(demo[0].path, tmp_path / "cdss_demo")
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(Path(__file__).parents[2] / name, tmp_path)
    with serving([sys.executable, "-m", "dagster", "dev", "-w", "workspace.yaml"], cwd=tmp_path, env=os.environ) as ui:
        assert ui.runs()[-1]["status"] == "SUCCESS"
        (run,) = wait_for(lambda: ui.finished("dagster/sensor_name"), "the sensor's run")
        assert run["status"] == "SUCCESS"
