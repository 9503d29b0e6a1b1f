"""The protocols, their attributes and the whitelist."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, Field

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.sources.cells.fields import PROTOCOL_ID, Rule, named, row_shape
from cdss_pipeline.sources.cells.fields import Field as Column
from cdss_pipeline.sources.cells.kinds import Kind
from cdss_pipeline.sources.findings import Findings
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.sources.rejections import DESCRIBED, problem_rows
from cdss_pipeline.sources.tables.intake import Intake
from cdss_pipeline.sources.tables.precedence import require_known_order
from cdss_pipeline.sources.tables.scales import Subscale
from cdss_pipeline.spelling import spelling
from cdss_pipeline.warehouse.sql import Db, column, literal
from cdss_pipeline.yaml_files import find_yaml, read_yaml, validated

MAX_PROTOCOLS = 2_000
NAME = named("PROTOCOL_NAME", Kind.TEXT, optional=True)


class _Allowed(BaseModel):
    allowed_protocols: list[int] | None = Field(default=None)


class _Whitelist(BaseModel):
    recommendations: _Allowed | None = None


def read_whitelist(data: Path) -> list[int] | None:
    if not (path := find_yaml(data, "protocol_whitelist")):
        return None
    listing = validated(_Whitelist, read_yaml(path), path.name).recommendations
    if not listing or not listing.allowed_protocols:
        raise CdssError(
            f"{path.name}: the whitelist is empty. List ids under `recommendations: allowed_protocols:`, "
            "or remove the file to allow the whole catalogue."
        )
    return listing.allowed_protocols


def load_catalogue(intake: Intake, raws: Sequence[RawTable], subscales: Sequence[Subscale]) -> None:
    db = intake.db
    names = {spelling(name): name for subscale in subscales for name in subscale.features}
    features = {
        spelled: Column(f"feature{index}", Kind.NUMBER, (name,), optional=True)
        for index, (spelled, name) in enumerate(names.items())
    }
    unknown = {raw.name: [f.headers[0] for f in features.values() if f.position(raw) is None] for raw in raws}
    faults = [
        f"{file}: it has no column {listed(missing)}, which mapping.yaml names as a feature. Correct one of the two."
        for file, missing in unknown.items()
        if missing
    ]
    fields = [PROTOCOL_ID, NAME, *features.values()]
    rules = [PROTOCOL_ID.missing(), PROTOCOL_ID.unreadable()]
    for feature in features.values():
        rules += [feature.unreadable(), Rule(feature, f"{feature.name} < 0", "negative")]
    intake.loader.load("catalogue_rows", raws, fields, row_shape(fields, rules))
    require_known_order(intake.loader, raws, "catalogue_rows", "protocol_id")
    db.execute(
        """CREATE TEMP TABLE catalogue AS SELECT DISTINCT * EXCLUDE (row) FROM catalogue_rows
        WHERE protocol_id IS NOT NULL QUALIFY file = max(file) OVER (PARTITION BY protocol_id)"""
    )
    if faults := faults + _faults(db, raws[-1].name):
        raise CdssError("\n".join(faults))

    db.execute("INSERT INTO protocols SELECT protocol_id, protocol_name, true FROM catalogue ORDER BY protocol_id")
    means = (
        f"SELECT protocol_id, {literal(subscale.name)}, "
        f"coalesce(list_avg([{', '.join(features[spelling(name)].name for name in subscale.features)}]), 0) "
        "FROM catalogue"
        for subscale in subscales
    )
    db.execute(f"INSERT INTO protocol_attributes {' UNION ALL '.join(means)}")


def apply_whitelist(db: Db, whitelist: list[int], findings: Findings) -> None:
    catalogue = set(column(db, "SELECT protocol_id FROM protocols"))
    if not (allowed := sorted(catalogue.intersection(whitelist))):
        raise CdssError("protocol_whitelist.yaml: none of its ids is in the catalogue. Correct the ids.")
    if unknown := sorted(set(whitelist) - catalogue):
        findings.add("protocols", "warning", f"protocol_whitelist.yaml: {listed(unknown)} is not in the catalogue.")
    db.execute(f"UPDATE protocols SET allowed = protocol_id IN {allowed}")


def _faults(db: Db, name: str) -> list[str]:
    """Every plan depends on the whole catalogue, so no row of it can be set aside."""
    bad_rows = problem_rows("SELECT file, row, problems FROM catalogue_rows")
    faults = column(db, f"SELECT {DESCRIBED} || '. Correct it.' FROM ({bad_rows}) ORDER BY file, row LIMIT 20")
    faults += column(
        db,
        """SELECT file_name || ': two protocols have the id ' || protocol_id || '. Give each its own.'
        FROM catalogue JOIN files USING (file) GROUP BY file_name, protocol_id HAVING count(*) > 1
        ORDER BY 1 LIMIT 20""",
    )
    (size,) = column(db, "SELECT count(*) FROM catalogue")
    if not 0 < size <= MAX_PROTOCOLS:
        faults.append(f"{name}: it has {size:,} protocols. List from 1 to {MAX_PROTOCOLS:,}, the limit.")
    return faults
