"""Another team's code location: the example of docs/deployment.md, and definitions of their own."""

import re
from pathlib import Path

GUIDE = (Path(__file__).parents[2] / "docs/deployment.md").read_text(encoding="utf-8")
_THEIR_OWN = """
import pathlib, time

@dg.asset(partitions_def=dg.DailyPartitionsDefinition("2026-01-01"))
def patients():
    pass

@dg.op
def wait():
    while not pathlib.Path("/srv/go_on").exists():
        time.sleep(0.2)

@dg.job(partitions_def=dg.StaticPartitionsDefinition(["eu"]), executor_def=dg.in_process_executor)
def weekly_plans():
    wait()

executor = dg.multiprocess_executor.configured({"max_concurrent": 2})
defs = dg.Definitions.merge(defs(), dg.Definitions(assets=[patients], jobs=[weekly_plans], executor=executor))
"""


def team_code(folder):
    """It takes its cohorts from the folder's `north` and `south`."""
    (example,) = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
    return (example + _THEIR_OWN).replace("/srv", str(folder))
