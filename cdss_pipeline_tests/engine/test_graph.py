import pytest

from cdss_pipeline.engine.graph import all_assets, ancestors


@pytest.mark.parametrize("asset", all_assets(), ids=lambda asset: asset.name)
def test_an_asset_is_in_its_own_module_and_its_columns_come_from_upstream(asset):
    assert asset.function.__module__ == f"cdss_pipeline.assets.{asset.name}"
    upstream = {f"{table.name}.{column.name}" for table in ancestors(asset) for column in table.columns}
    sources = {source for column in asset.columns for source in column.sources}
    assert sources and sources <= upstream
