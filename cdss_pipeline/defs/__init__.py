"""Dagster definitions that are safe in anyone's instance."""

from cdss_pipeline.defs.build import cdss_definitions
from cdss_pipeline.defs.resource import CdssResource

__all__ = ["CdssResource", "cdss_definitions"]
