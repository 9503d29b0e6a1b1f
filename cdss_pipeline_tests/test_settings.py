from datetime import date

import pytest

from cdss_pipeline import settings as settings_module
from cdss_pipeline.errors import CdssError
from cdss_pipeline.settings import Settings, load_settings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("colour: red", "unknown key colour"),
        ("alpha: 0", "alpha is '0'"),
        ("alpha: 1.5", "alpha is '1.5'"),
        ("alpha: 0,5", "alpha is '0,5'"),
        ("weights: [1, 1]", "weights"),
        ("weights: [1, nan, 1]", "weights"),
        ("protocols_per_week: 36", "protocols_per_week is 36"),
        ("days_per_week: 8", "days_per_week"),
        ("timezone: Europe", "timezone"),
        ("rgs_mode: a; DROP", "rgs_mode"),
        ("rest_weeks: 0", "rest_weeks"),
        ("dm_range: [1, 0]", "dm_range"),
        ("allowed_protocols: [1]", "belongs in an amendment"),
        ("amendments: [{alpha: 0.2}]", "from is missing"),
        ("amendments: [{from: 2026-02-02, alhpa: 0.2}]", "Did you mean alpha"),
        ("amendments: [{from: 2026-02-02, week_anchor: enrolment}]", "week_anchor holds for all weeks"),
        ("amendments: [{from: 2026-02-02, days_per_week: 2}]", "amendment from 2026-02-02, protocols_per_week is 12"),
        ("alpha 0.5", "key: value"),
        ("alpha: [", "not valid YAML"),
    ],
)
def test_an_impossible_setting_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "cdss.yaml").write_text(text)
    with pytest.raises(CdssError, match=f"cdss.yaml: .*{message}"):
        load_settings(tmp_path)


def test_settings_as_people_type_and_save_them(tmp_path):
    (tmp_path / "CDSS.yml").write_text(
        "# Año\r\nmin_one_swap: off\r\nstudy_id: 010\r\nschedule_time: 10:30", encoding="utf-16"
    )
    assert Settings(closed_weeks="2026-12-21", schedule_time="6:30") == Settings(
        closed_weeks=["2026-12-21"], schedule_time="06:30"
    )
    assert load_settings(tmp_path) == Settings(min_one_swap=False, study_id="010", schedule_time="10:30")


def test_amendments_hold_from_their_monday_and_build_on_each_other(tmp_path):
    (tmp_path / "cdss.yaml").write_text(
        """alpha: 0.4
amendments:
  - {from: 2026-03-04, protocols_per_day: 3}
  - {from: 2026-02-02, reason: v2, protocols_per_day: 4, dose: standard, allowed_protocols: [200, 201]}"""
    )
    settings = load_settings(tmp_path)
    weeks = [settings.for_week(date(2026, *day)) for day in ((1, 26), (2, 2), (3, 2), (3, 9))]
    assert [(week.alpha, week.protocols_per_day, week.dose, week.allowed_protocols) for week in weeks] == [
        (0.4, 5, "prescribed", None),
        (0.4, 4, "standard", (200, 201)),
        (0.4, 4, "standard", (200, 201)),
        (0.4, 3, "standard", (200, 201)),
    ]
    overridden = settings.changed({"dose": "prescribed"}, "--set").for_week(date(2026, 3, 9))
    assert (overridden.dose, overridden.protocols_per_day) == ("prescribed", 3)


def test_stored_settings_outlive_added_renamed_and_removed_keys(monkeypatch):
    monkeypatch.setitem(settings_module._RENAMED, "forgetting", "alpha")
    stored = Settings.from_record('{"forgetting": 0.2, "removed": 1, "weights": [1, 2], "study_id": "7"}')
    assert stored == Settings(alpha=0.2, weights=[1, 2, 0], study_id=["7"], dose="standard", rest_weeks=1)
    assert Settings.from_record(Settings().recorded) == Settings()
