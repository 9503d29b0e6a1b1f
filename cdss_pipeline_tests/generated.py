"""Files that are written from the code. `make docs` writes them, and a test holds them current."""

import json
from pathlib import Path

import yaml

from cdss_pipeline import DEMO_HOME
from cdss_pipeline.engine.graph import all_assets, layout
from cdss_pipeline.home import Home
from cdss_pipeline.settings import Rules, Settings
from cdss_pipeline.standalone.config import instance_config

ROOT = Path(__file__).parents[1]
NOTICE = "Written by `make docs` from the code."


def table(header, rows):
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])


def data_dictionary():
    published = layout()
    revised = {f"superseded_{each.name}" for each in published.results}
    first = (*reversed(published.results), *published.views)
    parts = [
        f"# Data dictionary\n\n<!-- {NOTICE} -->",
        "The tables and views of `HOME/cdss.duckdb`. Keys are in bold. Open it read-only:\n"
        '`duckdb.connect("cdss_home/cdss.duckdb", read_only=True)`. [The record](record.md) says which releases of '
        "DuckDB can,\nwhat an open connection sees, and how to query kept input.",
    ]
    for each in (each for each in dict.fromkeys((*first, *published.stored)) if each.name not in revised):
        rows = [(f"**{c.name}**" if c in each.key else c.name, c.type, c.meaning) for c in each.columns]
        earlier = f" Earlier revisions are in `superseded_{each.name}`, with their `revision`."
        parts += [
            f"## {each.name}",
            f"{'A view. ' * (each in published.views)}One row is {each.row}.{earlier * (each in published.results)}",
            table(("Column", "Type", "Meaning"), rows),
        ]
    return "\n\n".join(parts) + "\n"


def settings():
    defaults = Settings().model_dump(mode="json")

    def described(keys):
        rows = [
            (f"`{key}`", f"`{json.dumps(defaults[key])}`".replace('"', ""), Settings.model_fields[key].description)
            for key in keys
        ]
        return table(("Key", "Default", "Meaning"), rows)

    return f"""# Settings

<!-- {NOTICE} -->

Settings go in `cdss.yaml` in the data folder, and all are optional. An unknown key or an impossible value is refused by
name. Each run reads the file afresh; `cdss compare` shows what a change would do before you make it.

## Formulas and plans

{described(Rules.model_fields)}

## Input and running

{described(key for key in Settings.model_fields if key not in Rules.model_fields)}

## Amendments

A setting changed at the top level holds for every week, finished ones too. To change one from a date, leave it as it is
and add an amendment:

```yaml
amendments:
  - {{from: 2026-03-02, reason: Fewer games a day, protocols_per_day: 4}}
  - {{from: 2026-05-04, reason: Smaller catalogue, allowed_protocols: [101, 102, 105, 108]}}
```

An amendment holds for the weeks whose Monday is on or after `from`, and builds on those with earlier dates. It may hold
any key of the first table. Earlier weeks stay current, and a range that spans an amendment is still one run.

## Environment

| Variable | Meaning |
| --- | --- |
| `CDSS_HOME` | The default for `--home` |
| `CDSS_DATABASE_URL` | [The RGS database](database.md) |
| `CDSS_DATA` | The data folder, when Dagster's own commands load the code |
"""


def checks():
    rows = [(f"`{asset.name}`", f"`{each.name}`", each.meaning) for asset in all_assets() for each in asset.checks]
    return f"""# Checks

<!-- {NOTICE} -->

Every check reads all its asset's rows, and reports violating rows out of rows examined for each week. A failed check
blocks everything downstream, and its run publishes nothing; only [a doubt](doubts.md) that holds its patients lets the
run go on, with a warning. The input assets have the check `input_is_sound`, which shows what reading them found.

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
