from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline.weeks import monday_of, today
from cdss_pipeline_tests.clinic import week


def test_the_demo_ends_this_week_and_its_patients_follow_their_plans(demo):
    home, said = demo
    assert "Patient P01" in said and said.strip().endswith("index.html")
    with open_results(home) as published:
        assert published.week(None) == monday_of(today("UTC"))
        (weeks,) = published.records(
            "SELECT count(*) AS past, bool_and(followed = patients) AS followed FROM cohort_concordance"
        )
        assert weeks == {"past": 6, "followed": True}
        assert len(published.records("SELECT DISTINCT branch FROM patient_weeks")) == 4


def test_the_demo_never_writes_into_a_real_home(clinic, capsys):
    before = clinic.typical().write().publish(week(1)).results()
    assert clinic.cli("demo") == 1
    assert "did not write" in capsys.readouterr().err and clinic.results() == before
