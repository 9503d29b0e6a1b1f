import re
import shutil
import subprocess

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from cdss_pipeline.outputs.report.folder import page_name
from cdss_pipeline_tests.conftest import lacking
from cdss_pipeline_tests.outputs.conftest import HOSTILE_ID, HOSTILE_NAME
from cdss_pipeline_tests.outputs.report.conftest import LONG_ID, LONG_NAME

UPRIGHT, ON_ITS_SIDE = {"width": 768, "height": 1024}, {"width": 1024, "height": 768}
# These are limits for a test that fails. One that passes waits only for its condition.
PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture
def visit(page, pages):
    errors = []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))

    def visit(patient=None, kind="patient", *, unfolded=False):
        page.goto((pages / (page_name(patient, kind) if patient else "index.html")).as_uri())
        if unfolded:
            page.evaluate("document.querySelectorAll('details').forEach((fold) => { fold.open = true })")

    yield visit
    assert errors == []


def assert_accessible(page):
    violations = Axe().run(page, options={"preload": False}).response["violations"]
    assert [(v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in ("serious", "critical")] == []


def overflows(page):
    """The page, or a table within it, is wider than its room."""
    return page.evaluate("[...document.querySelectorAll('html, .scroll')].some((e) => e.scrollWidth > e.clientWidth)")


def sheets(page, paper):
    return page.pdf(format=paper).count(b"/Type /Page\n")


def test_filters_and_sorting_survive_back_and_lead_from_patient_to_patient(page, visit):
    visit()
    shown = page.locator("tbody tr:visible th")
    expect(shown.first).to_have_text("held")
    assert_accessible(page)
    page.get_by_label("Site").select_option(label="North")
    expect(shown).to_have_text(["held", "falls_15", "low", "falls_14"])
    expect(page.locator("[data-count=attention]")).to_have_text("3")
    page.get_by_label("Clinician").select_option(label="Ana")
    page.get_by_role("button", name="Adherence").press("Enter")
    expect(shown).to_have_text(["low", "falls_15", "falls_14", "held"])
    page.get_by_role("button", name="Adherence").press("Enter")
    page.get_by_label("Search").press_sequentially("falls")
    expect(shown).to_have_text(["falls_14", "falls_15"])

    page.get_by_role("link", name="falls_14").press("Enter")
    expect(page.locator("h1")).to_have_text("Patient falls_14")
    page.go_back()
    expect(shown).to_have_text(["falls_14", "falls_15"])
    expect(page.get_by_label("Search")).to_have_value("falls")
    page.get_by_role("link", name="falls_14").click()
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_role("link", name="Previous")).to_be_visible()
    expect(page.locator("h1")).to_have_text("Patient falls_15")
    page.get_by_role("link", name="All patients").click()
    expect(shown).to_have_text(["falls_14", "falls_15"])
    page.get_by_label("Show").select_option(label="Need attention")
    expect(shown).to_have_text(["falls_15"])


@pytest.mark.slow
def test_a_patients_page_has_the_tables_numbers_and_marks_each_total(full_size, page, visit):
    visit("all_change", unfolded=True)
    scores = full_size.query(
        """SELECT recent_adherence, delta_dm, ppf, score, threshold FROM scores JOIN patient_weeks USING (patient_id)
        WHERE patient_id = 'all_change' ORDER BY round(score, 9) DESC, protocol_id"""
    )
    rows = page.locator("#score-table tbody tr").evaluate_all(
        """(rows) => rows.map((row) => [[...row.querySelectorAll("td.n")].slice(0, 4).map((cell) => cell.textContent),
            row.querySelector("circle").cx.baseVal.value < row.querySelector("line").x1.baseVal.value])"""
    )
    assert min(row[1] or 0 for row in scores) < 0
    assert rows == [
        [["missing" if value is None else f"{value:z.3f}" for value in row[:4]], row[3] < row[4]] for row in scores
    ]
    expect(page.locator(".grid i:not(.gone)")).to_have_count(35)
    assert_accessible(page)

    visit("prescribed", unfolded=True)  # Its third week is after the plan's day.
    assert page.locator("[data-protocol='201'] .played").get_attribute("d").count("M") == 6


@pytest.mark.slow
def test_nothing_is_cut_off_when_a_tablet_is_turned_and_text_stays_text(page, visit):
    for patient in (None, LONG_ID, "paused", HOSTILE_ID):
        page.set_viewport_size(ON_ITS_SIDE)
        visit(patient, unfolded=True)
        for size in (UPRIGHT, ON_ITS_SIDE):
            page.set_viewport_size(size)
            page.wait_for_function("(width) => innerWidth === width", arg=size["width"])
            edges = page.locator("svg").evaluate_all("(all) => all.map((svg) => svg.getBoundingClientRect().right)")
            assert not overflows(page) and all(edge < size["width"] for edge in edges)
    expect(page.locator("h1")).to_have_text(f"Patient {HOSTILE_ID}")
    for name in (HOSTILE_NAME, LONG_NAME.format("left"), LONG_NAME.format("right")):
        expect(page.locator("#score-table")).to_contain_text(name)
        expect(page.locator(".histories")).to_contain_text(name)
    assert page.locator("#injected, img").count() == 0


@pytest.mark.slow
def test_the_summary_and_the_handout_print_on_one_sheet_and_every_sheet_has_the_id(page, visit, tmp_path):
    for patient, kind in [
        ("all_change", "patient"),
        ("days_off", "patient"),
        ("skipped", "patient"),
        ("rises", "handout"),
    ]:
        visit(patient, kind)
        assert [sheets(page, "A4"), sheets(page, "Letter")] == [1, 1], patient
    assert_accessible(page)
    assert page.locator(".day li").first.evaluate("(item) => parseFloat(getComputedStyle(item).fontSize)") >= 16

    if not shutil.which("pdftotext"):
        lacking("Poppler is not installed, so the printed text was not read")
    visit("rises", unfolded=True)
    page.pdf(path=tmp_path / "all.pdf", format="A4")
    printed = subprocess.run(["pdftotext", tmp_path / "all.pdf", "-"], check=True, capture_output=True, text=True)
    each_sheet = printed.stdout.rstrip("\f").split("\f")
    assert len(each_sheet) > 2 and all(re.search(r"Patient\s+rises", sheet) for sheet in each_sheet)
