"""Files that are written from the code. `make docs` writes them, and a test holds them current."""

import json
from pathlib import Path

import yaml

from cdss_pipeline import DEMO_HOME
from cdss_pipeline.engine.graph import STEPS
from cdss_pipeline.home import Home
from cdss_pipeline.settings import Settings
from cdss_pipeline.standalone.instance import instance_config
from cdss_pipeline.warehouse.published_tables import PUBLISHED_TABLES, SUPERSEDED, VIEWS

ROOT = Path(__file__).parents[1]
NOTICE = "Written by `make docs` from the code."


def table(header, rows):
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])


def data_dictionary():
    parts = [
        f"# Data dictionary\n\n<!-- {NOTICE} -->",
        "The tables and views of `HOME/cdss.duckdb`. Keys are in bold. Open it read-only:\n"
        '`duckdb.connect("cdss_home/cdss.duckdb", read_only=True)`. '
        "A connection keeps the publication that it opened; close it and\nconnect again to see a later one.",
    ]
    for each in (each for each in PUBLISHED_TABLES if each not in SUPERSEDED.values()):
        rows = [(f"**{c.name}**" if c in each.key else c.name, c.type, c.meaning) for c in each.columns]
        earlier = (
            f" Earlier revisions are in `{SUPERSEDED[each].name}`, with their `revision`." if each in SUPERSEDED else ""
        )
        parts += [
            f"## {each.name}",
            f"{'A view. ' * (each in VIEWS)}One row is {each.row}.{earlier}",
            table(("Column", "Type", "Meaning"), rows),
        ]
    return "\n\n".join(parts) + "\n"


def settings():
    defaults = Settings().model_dump(mode="json")
    rows = [
        (f"`{key}`", f"`{json.dumps(defaults[key])}`".replace('"', ""), f.description)
        for key, f in Settings.model_fields.items()
    ]
    return f"""# Settings

<!-- {NOTICE} -->

Settings go in `cdss.yaml` in the data folder, and all are optional. An unknown key or an impossible value is refused by
name. Each run reads the file afresh; `cdss compare` shows what a change would do before you make it.

{table(("Key", "Default", "Meaning"), rows)}

## Environment

| Variable | Meaning |
| --- | --- |
| `CDSS_HOME` | The default for `--home` |
| `CDSS_DATABASE_URL` | [The RGS database](database.md) |
| `CDSS_DATA` | The data folder, when Dagster's own commands load the code |
"""


def checks():
    rows = [(f"`{step.table.name}`", f"`{each.name}`", each.meaning) for step in STEPS for each in step.invariants]
    return f"""# Checks

<!-- {NOTICE} -->

Every check reads the stored table in full, and reports violating rows out of rows examined for each week.
A failed check blocks everything downstream, and its run publishes nothing. The input assets have the check
`input_is_sound`, which shows what `cdss validate` finds.

{table(("Asset", "Check", "What must hold"), rows)}
"""


def dagster_yaml():
    purpose = "For Dagster's own commands in this checkout. They share the demo's run history."
    return f"# {purpose}\n# {NOTICE}\n" + yaml.safe_dump(instance_config(Home(Path(DEMO_HOME)).dagster))


GENERATED = {
    "docs/data-dictionary.md": data_dictionary,
    "docs/settings.md": settings,
    "docs/checks.md": checks,
    "dagster.yaml": dagster_yaml,
}

if __name__ == "__main__":
    for name, write in GENERATED.items():
        (ROOT / name).write_text(write(), encoding="utf-8")
