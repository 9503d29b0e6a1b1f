import json

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from cdss_pipeline.outputs import report
from cdss_pipeline_tests.clinic import day, week
from cdss_pipeline_tests.outputs.conftest import HOSTILE_ID, HOSTILE_NAME


@pytest.fixture
def pages(ward, tmp_path):
    assert ward.cli("report", "--out", tmp_path / "a/report") == 0
    return tmp_path / "a/report"


def assert_accessible(page):
    violations = Axe().run(page).response["violations"]
    assert [(v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in ("serious", "critical")] == []


def test_the_cohort_page_puts_attention_first_and_is_sorted_and_searched_by_keyboard(pages, page):
    page.goto((pages / "index.html").as_uri())
    shown = page.locator("tbody tr:visible th")
    assert shown.all_inner_texts()[:2] == ["held", "skipped"]
    assert "14 days without a session" in page.locator("tbody tr").nth(1).inner_text()
    assert_accessible(page)
    page.get_by_role("button", name="Patient").press("Enter")
    assert shown.all_inner_texts() == [HOSTILE_ID, "1", "2", "held", "late", "skipped"]
    page.get_by_label("Search").press_sequentially("no clinical")
    assert shown.all_inner_texts() == ["held"]
    page.get_by_role("link", name="held").press("Enter")
    expect(page.get_by_text("No plan is proposed")).to_be_visible()


def test_a_patients_page_has_the_tables_numbers_and_only_what_was_known(ward, pages, page):
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto((pages / "patient-1.html").as_uri())
    where = f"WHERE week = '{week(3)}' AND patient_id = '1'"
    scores = ward.query(f"SELECT recent_adherence, delta_dm, ppf, score FROM scores {where} ORDER BY score DESC")
    cells = [row.locator("td").all_inner_texts()[:4] for row in page.locator("#score-table tbody tr").all()]
    assert cells == [["missing" if value is None else f"{value:.3f}" for value in row] for row in scores]
    expect(page.locator("#score-chart")).to_contain_text(
        f"Threshold {ward.value(f'SELECT threshold FROM patient_weeks {where}'):.3f}"
    )
    expect(page.locator("#score-chart .bars .point")).to_have_count(3 * 8)
    assert (
        page.get_by_role("img", name="planned", exact=True).count()
        + page.get_by_role("img", name="newly planned").count()
        == 6
    )

    history = json.loads(page.locator("#data").text_content())["histories"]["201"]
    assert max(history["days"]) < 0 and 0.999 not in history["dm"]
    assert history["recent"][-1] == round(
        ward.value(f"SELECT recent_adherence FROM scores {where} AND protocol_id = 201"), 3
    )
    expect(page.locator("[data-protocol='201'] .scatterlayer .trace")).to_have_count(4)
    assert_accessible(page)
    page.set_viewport_size({"width": 768, "height": 1024})
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") <= 768 and errors == []


def test_markup_is_shown_as_text(pages, page):
    page.goto((pages / "index.html").as_uri())
    page.get_by_role("link", name=HOSTILE_ID).click()
    expect(page.locator("h1")).to_have_text(f"Patient {HOSTILE_ID}")
    expect(page.locator("#score-table")).to_contain_text(HOSTILE_NAME)
    expect(page.locator("#score-chart")).to_contain_text(HOSTILE_NAME[:25])
    assert page.locator("#injected, img").count() == 0


def test_no_id_places_a_file_outside_the_folder_or_over_another(pages, tmp_path):
    assert {path.parent for path in tmp_path.rglob("*") if path.is_file()} == {pages}
    assert len({report.page_name(patient).lower() for patient in ("a", "A", "a/", "a-", "index")}) == 5


def test_a_large_cohort_gets_the_pages_that_are_asked_for(ward, pages, monkeypatch):
    monkeypatch.setattr(report, "ALL_PAGES_UP_TO", 2)
    assert ward.cli("report", "--out", pages, "--patient", "late") == 0
    assert [path.name for path in pages.glob("patient-*")] == ["patient-late.html"]
    assert "does not apply" in (pages / "patient-late.html").read_text()
    assert ward.cli("report", "--out", pages, "--patient", "nobody") == 1


def test_a_page_says_when_late_data_has_changed_its_charts(clinic, tmp_path):
    clinic.typical().write().publish(week(2)).prescribe("1", 201, day(3))
    assert clinic.write().publish(week(3)).cli("report", "--week", week(2), "--out", tmp_path / "out") == 0
    assert ["Late data" in (tmp_path / f"out/patient-{n}.html").read_text() for n in "12"] == [True, False]
