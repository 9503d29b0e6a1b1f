"""Files that look like input but would not be read. `exclusion.csv` must not pass for having no exclusions."""

import difflib
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cdss_pipeline import yaml_files
from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.sources.files.formats import open_table, reader_of
from cdss_pipeline.spelling import spelling, words

# The `spelling` of a column that gives an order, wherever it stands.
ORDER_LIKE = re.compile(
    r"^(IS)?PAUSE|^ONHOLD|^PIN(S$|NED)|^KEEP|DAYS?OFF$|^(OFF|REST)DAYS?$|^SESSION(SEC|MIN|LENGTH|DURATION)"
    r"|(PROTOCOL|GAME|SESSION|DAY)S?PER(DAY|WEEK)$|(PROTOCOL|GAME)S(DAY|WEEK)$"
)
_YAML_NAMES = {"WHITELIST": "protocol_whitelist", "SCALE": "scales", "CDSS": "cdss", "SETTING": "cdss"}
_ORDER_WORDS = {"ORDER", "ORDERS", "PIN", "PINS", "PINNED", "PAUSE", "PAUSES", "KEEP", "OVERRIDES", "DOSE", "DOSES"}
_NO_TABLES = {".pdf", ".docx", ".html", ".png", ".jpg", ".log", ".sql", ".py", ".r", ".sh", ".ipynb"}
_OF_RESULTS_OR_SESSIONS = {"WEEK", "SESSIONID", "PRESCRIPTIONID", "RECOMMENDATIONID"}


def refuse_stray(path: Path, tables: Sequence[str]) -> None:
    name, right = path.name.split(".")[0], None
    if path.suffix.lower() in yaml_files.SUFFIXES and (meant := _meant_yaml(spelling(name))):
        right = meant + path.suffix
    elif (meant := _meant_by_name(name, tables)) and (meant == "exclusions" or path.suffix.lower() not in _NO_TABLES):
        right = meant + ("".join(path.suffixes) if path.is_dir() or reader_of(path) else ".csv")
    elif reader_of(path) and (meant := _meant_by_columns(path)):
        right = meant + "".join(path.suffixes)
    if right:
        raise CdssError(
            f"{listed([path.name])} would not be read. Rename it to {right} or merge it into that, "
            "or move it out of the folder."
        )


def _meant_yaml(stem: str) -> str | None:
    return next((right for core, right in _YAML_NAMES.items() if core in stem or _is_close(stem, right)), None)


def _meant_by_name(name: str, tables: Sequence[str]) -> str | None:
    if "EXCLU" in spelling(name):
        return "exclusions"
    if _ORDER_WORDS.intersection(words(name)) or spelling(name) == "DAYSOFF":
        return "orders"
    sentence = f" {' '.join(words(name))} "
    return next((t for t in tables if f" {' '.join(words(t))} " in sentence or _is_close(name, t)), None)


def _meant_by_columns(path: Path) -> str | None:
    with suppress(CdssError, OSError):
        headers = open_table(path, path.name).positions.keys()
        if "PATIENTID" in headers and not headers & _OF_RESULTS_OR_SESSIONS:
            if any(map(ORDER_LIKE.search, headers)):
                return "orders"
            return "exclusions" if "PROTOCOLID" in headers else None
    return None


def _is_close(name: str, right: str) -> bool:
    return difflib.SequenceMatcher(a=spelling(name), b=spelling(right)).ratio() > 0.8
