"""The mapped subscales: their features, maxima and spellings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.settings import Settings
from cdss_pipeline.sources.findings import Findings
from cdss_pipeline.spelling import spelling
from cdss_pipeline.yaml_files import find_yaml, read_yaml, validated

MAX_SUBSCALES = 200
PUBLISHED_MAXIMA = {
    "ARAT_GRASP": 18,
    "ARAT_GRIP": 12,
    "ARAT_PINCH": 18,
    "ARAT_GROSS": 9,
    "ARAT_TOTAL": 57,
    "MOCA_VISUO": 5,
    "MOCA_NAMING": 3,
    "MOCA_ATTENTION": 6,
    "MOCA_LANGUAGE": 3,
    "MOCA_ABSTRACTION": 2,
    "MOCA_RECALL": 5,
    "MOCA_ORIENTATION": 6,
    "MOCA_TOTAL": 30,
    "FM_A": 36,
    "FM_B": 10,
    "FM_C": 14,
    "FM_D": 6,
    "FM_TOTAL": 66,
    "BARTHEL": 100,
    "ASH_PROXIMAL": 4,
    "MA_DISTAL": 4,
    "FSS": 63,
    "HDRS17": 52,
    "VAS": 10,
}
# Those that differ from the subscale's name by more than case and punctuation.
_SPELLINGS = {
    "ARATGROSS": ["ARAT.Gross movement"],
    "MOCAVISUO": ["MoCA.Visuospatial/Executive", "MoCA.Visuospatial"],
    "MOCARECALL": ["MoCA.Delayed Recall"],
    **{f"FM{part}": [f"Fugl-Meyer.FM_{part}", f"Fugl-Meyer.{part}"] for part in ("A", "B", "C", "D", "TOTAL")},
    "BARTHEL": ["Barthel Index"],
}

Names = Annotated[list[str], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]


class _Spelled(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
    keys: dict[str, Names] | None = None


class _Mapping(_Spelled):
    data: dict[str, Annotated[Names, Field(min_length=1)]] = Field(min_length=1, max_length=MAX_SUBSCALES)


class _Scales(_Spelled):
    data: dict[str, Annotated[float, Field(gt=0)]] | None = None


@dataclass(frozen=True)
class Subscale:
    name: str
    features: tuple[str, ...]
    maximum: float
    higher_is_worse: bool
    spellings: tuple[str, ...]


def read_subscales(data: Path, settings: Settings, findings: Findings) -> list[Subscale]:
    """In alphabetical order."""
    if not (mapping_file := find_yaml(data, "mapping")):
        raise CdssError(f"{data} has no mapping.yaml. Add one that lists each subscale's features under `data:`.")
    mapping = validated(_Mapping, read_yaml(mapping_file), mapping_file.name)
    scales_file = find_yaml(data, "scales")
    scales = validated(_Scales, read_yaml(scales_file), scales_file.name) if scales_file else _Scales()

    published = {spelling(name): maximum for name, maximum in PUBLISHED_MAXIMA.items()}
    maxima = published | {spelling(name): maximum for name, maximum in (scales.data or {}).items()}
    for name, maximum in (scales.data or {}).items():
        if (instrument := published.get(spelling(name), maximum)) != maximum:
            message = (
                f"scales.yaml: {name} has the maximum {maximum:g}, but the published instrument's is {instrument}."
            )
            findings.add("subscales", "warning", f"{message} {maximum:g} is used; remove the line if it is wrong.")
    if unknown := [name for name in mapping.data if spelling(name) not in maxima]:
        raise CdssError(f"mapping.yaml: {listed(unknown)} has no maximum. Add it under `data:` in scales.yaml.")

    worse = set(map(spelling, settings.higher_is_worse))
    known = {*maxima, *map(spelling, Settings().higher_is_worse)}
    if unknown := [name for name in settings.higher_is_worse if spelling(name) not in known]:
        raise CdssError(f"The setting higher_is_worse names {listed(unknown)}, which is no subscale. Correct it.")

    keys = [*(mapping.keys or {}).items(), *(scales.keys or {}).items(), *_SPELLINGS.items()]
    subscales = [
        Subscale(
            name,
            tuple(features),
            maxima[spelling(name)],
            spelling(name) in worse,
            (name, *(other for key, others in keys if spelling(key) == spelling(name) for other in others)),
        )
        for name, features in sorted(mapping.data.items())
    ]
    _refuse_shared_spellings(subscales)
    return subscales


def _refuse_shared_spellings(subscales: list[Subscale]) -> None:
    owners: dict[str, str] = {}
    for subscale in subscales:
        for name in subscale.spellings:
            if (owner := owners.setdefault(spelling(name), subscale.name)) != subscale.name:
                raise CdssError(f"mapping.yaml: {name!r} could mean {owner} or {subscale.name}. Keep it for one.")
