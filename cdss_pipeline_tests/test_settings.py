import pytest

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
