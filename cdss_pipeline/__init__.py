"""Weekly therapy plans for stroke patients. The Python API is `cdss_pipeline.formulas`."""

__version__ = "0.2.0"

DEFAULT_HOME = "cdss_home"
DEMO_HOME = "cdss_demo"
