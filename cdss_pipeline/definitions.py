"""The Dagster code location. CDSS_DATA and CDSS_HOME name its folders; without them it shows the demo's."""

import os
from pathlib import Path

from cdss_pipeline import DEMO_HOME
from cdss_pipeline.home import Home
from cdss_pipeline.standalone.location import code_location

_home = Path(os.environ.get("CDSS_HOME", DEMO_HOME)).absolute()
defs = code_location(Path(os.environ.get("CDSS_DATA", _home / "data")).absolute(), Home(_home))
