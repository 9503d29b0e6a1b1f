"""What an input may do without. A later input that lacks it is well-formed, so only a comparison can miss it."""

from pathlib import Path

from cdss_pipeline.settings import OPERATIONAL, Settings
from cdss_pipeline.sources.tables.intake import Intake
from cdss_pipeline.yaml_files import find_yaml, read_yaml


def note_optional_inputs(intake: Intake, data: Path) -> None:
    """Creates `input_facts`, `optional_inputs` and `protocol_amendments`. An empty file counts as absent."""
    db, settings, found = intake.db, intake.settings, dict(intake.optional)
    if settings.model_fields_set:
        found["cdss.yaml"] = settings.model_dump(exclude=OPERATIONAL) != Settings().model_dump(exclude=OPERATIONAL)
    if (scales := find_yaml(data, "scales")) and any(read_yaml(scales).values()):
        found["scales.yaml"] = True
    limits = {
        amendment.starts: bool(amendment.allowed_protocols)
        for amendment in settings.amendments
        if "allowed_protocols" in amendment.changes
    }
    if any(limits.values()):
        found["allowed_protocols"] = True
    db.execute(f"CREATE TABLE input_facts AS SELECT {intake.has_whitelist} AS has_whitelist")
    db.execute(
        "CREATE TABLE optional_inputs AS SELECT unnest(?::VARCHAR[]) AS name, unnest(?::BOOLEAN[]) AS decides",
        [list(found), list(found.values())],
    )
    db.execute(
        "CREATE TABLE protocol_amendments AS SELECT unnest(?::DATE[]) AS starts, unnest(?::BOOLEAN[]) AS limits",
        [list(limits), list(limits.values())],
    )
