"""What the assets' pages say before anything has run."""

import re
from datetime import timedelta
from pathlib import Path

import dagster as dg
import pytest

import cdss_pipeline.defs
from cdss_pipeline.defs import cdss_definitions
from cdss_pipeline.defs.cohort import JOB
from cdss_pipeline.engine.graph import all_assets, computed_assets
from cdss_pipeline.warehouse.input_tables import INPUT_TABLES
from cdss_pipeline_tests.clinic import Clinic, day, week


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    clinic = Clinic(tmp_path_factory.mktemp("definitions")).typical()
    clinic.settings |= {"alpha": 0.25, "amendments": [{"from": week(2), "alpha": 0.75}], "timezone": "Europe/Madrid"}
    return clinic.write().publish(week(0))


@pytest.fixture(scope="module")
def specs(published):
    definitions = cdss_definitions(data=published.data, home=published.home.path)
    return {spec.key.path[-1]: spec for spec in definitions.resolve_all_asset_specs()}


def test_partitions_run_from_the_earliest_enrolment_to_the_current_week(clinic, clock):
    clinic.enrol("1", start=day(3))
    clock(day(16))
    for first_week, first in ((None, 0), (day(9), 1)):
        definitions = cdss_definitions(data=clinic.write().data, home=clinic.home.path, first_week=first_week)
        keys = definitions.resolve_job_def(JOB).partitions_def.get_partition_keys()
        assert keys == [str(week(n)) for n in range(first, 3)]


def test_the_publication_waits_for_every_computed_asset_and_every_input(specs):
    def upstream(name):
        parents = {dep.asset_key.path[-1] for dep in specs[name].deps}
        return parents.union(*map(upstream, parents))

    assert upstream("published_results") == {table.name for table in (*INPUT_TABLES, *computed_assets())}


def test_each_asset_has_its_code_version_and_a_link_to_its_source(specs):
    for table in (*INPUT_TABLES, *all_assets()):
        assert specs[table.name].code_version == table.code_version
    for name, spec in specs.items():
        (link,) = spec.metadata["dagster/code_references"].code_references
        source = Path(link.file_path).read_text(encoding="utf-8").splitlines()[link.line_number - 1 :]
        assert spec.code_version and "defs" not in Path(link.file_path).parts[-2:]
        if name in {asset.name for asset in all_assets()}:
            assert next(line for line in source if line.startswith("def ")).startswith(f"def {name}(")


def test_descriptions_give_settings_with_their_amendments_and_each_columns_sources(specs):
    assert f"alpha: 0.25\n    alpha from {week(2)}: 0.75" in specs["recent_adherence"].description
    assert "weights: [1.0, 1.0, 1.0]" in specs["scores"].description
    column = specs["recent_adherence"].metadata["dagster/column_schema"].columns[-1]
    assert column.description.endswith("From `session_history.adherence`")


@pytest.mark.parametrize("name", ["scores", "recent_adherence", "session_history", "sessions"])
def test_the_code_in_a_description_gives_the_assets_rows(specs, name):
    *imports, query = re.findall(r"(?m)^    (.+)", specs[name].description.split("**Its rows**")[1])
    scope = {}
    exec("\n".join(imports), scope)
    rows = eval(re.sub("week='.*'", f"week='{week(2)}'", query), scope)
    assert len(rows) > 0 and "patient_id" in getattr(rows, "column_names", rows.columns)


def test_the_publication_has_a_deadline_on_monday_morning(specs):
    assert specs["published_results"].freshness_policy == dg.FreshnessPolicy.cron(
        "0 9 * * 1", timedelta(hours=9), "Europe/Madrid"
    )


def test_only_one_private_module_of_dagster_is_imported():
    sources = Path(cdss_pipeline.defs.__file__).parent.glob("*.py")
    assert [file.name for file in sources if re.search(r"\b(dagster|dg)\._", file.read_text())] == ["checks.py"]
