"""The settings of `cdss.yaml`. The descriptions here are the ones in docs/settings.md."""

import json
from collections.abc import Mapping
from datetime import date, time
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from cdss_pipeline.errors import CdssError
from cdss_pipeline.yaml_files import find_yaml, read_yaml, validated

Weight = Annotated[float, Field(ge=-1000, le=1000)]
DEFAULT_WEIGHTS = (1.0, 1.0, 1.0)
DateOrder = Literal["day_first", "month_first"]
# These say when and whether a run goes ahead, not what it computes.
OPERATIONAL = {"closed_weeks", "schedule_time", "stage_plans", "fhir_patient_system"}
# These say how the input is read.
ABOUT_READING = {"higher_is_worse", "dm_range", "missing_values", "timezone", "date_order", "study_id", "rgs_mode"}
# For stored settings: how earlier releases behaved where a newer setting's default differs, and old names.
_BEFORE_THEY_EXISTED: dict[str, Any] = {"dose": "standard", "rest_weeks": 1}
_RENAMED: dict[str, str] = {}


class Rules(BaseModel):
    """The settings of the formulas and the plan, which an amendment may change from a date."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    alpha: float = Field(default=0.5, gt=0, le=1)
    """How fast recent adherence forgets, in (0, 1]. At 1 only the latest session counts."""
    savgol_window: int = Field(default=7, ge=1, le=200)
    """Sessions in the window that smooths difficulty."""
    savgol_order: int = Field(default=2, ge=0, le=200)
    """Degree of the smoothing polynomial. Not below the window, it smooths nothing."""
    slope_window: int = Field(default=7, ge=1, le=200)
    """Latest sessions over which the difficulty trend is taken."""
    weights: tuple[Weight, ...] = DEFAULT_WEIGHTS
    """Weights of recent adherence, delta DM and PPF in the score."""
    missing_metrics: Literal["zero", "patient_median"] = "zero"
    """What a missing metric counts as: `zero`, or `patient_median` over the patient's available protocols."""
    protocols_per_week: int = Field(default=12, ge=1, le=10_000)
    """Protocols in a plan; at most `days_per_week` × `protocols_per_day`."""
    protocols_per_day: int = Field(default=5, ge=1, le=10_000)
    """Protocols on each therapy day."""
    days_per_week: int = Field(default=7, ge=1, le=7)
    """Therapy days, counted from Monday."""
    min_one_swap: bool = True
    """Swap the lowest scoring protocol when none is below the threshold."""
    repeat_skipped_week: bool = True
    """Repeat a wholly skipped week without swaps."""
    session_seconds: int = Field(default=300, ge=1, le=86_400)
    """The standard length of a session."""
    dose: Literal["prescribed", "standard"] = "prescribed"
    """`prescribed` lowers the standard dose to what the clinician last prescribed; `standard` tops every plan up."""
    rest_weeks: int = Field(default=4, ge=1, le=1_000)
    """Weeks for which a protocol that a clinician stopped is kept out of plans."""
    allowed_protocols: tuple[int, ...] | None = Field(default=None, min_length=1)
    """In an amendment only: the protocols that may be proposed, in place of the whitelist."""

    @field_validator("weights", mode="before")
    @classmethod
    def _one_for_each_metric(cls, given: object) -> object:
        if not isinstance(given, list | tuple) or len(given) != len(DEFAULT_WEIGHTS):
            raise ValueError(f"give one for each metric, as in {list(DEFAULT_WEIGHTS)}")
        return given

    @field_validator("weights")
    @classmethod
    def _some_weight(cls, weights: tuple[float, ...]) -> tuple[float, ...]:
        if not any(weights):
            raise ValueError("at least one weight must not be 0")
        return weights


class Amendment(Rules):
    starts: date = Field(alias="from")
    reason: str | None = None

    @property
    def changes(self) -> dict[str, Any]:
        return self.model_dump(include=set(Rules.model_fields), exclude_unset=True)


class Settings(Rules):
    higher_is_worse: tuple[str, ...] = ("ASH_PROXIMAL", "MA_DISTAL", "FSS", "FATIGUE", "VAS", "HDRS17")
    """Subscales on which a higher score is a larger deficit."""
    week_anchor: Literal["monday", "enrolment"] = "monday"
    """The day on which plans start: `monday`, or the weekday of each patient's `enrolment`."""
    dm_range: tuple[float, float] = (0.0, 1.0)
    """The least and the greatest `DM_VALUE`. A session outside them is rejected."""
    missing_values: tuple[str, ...] = ()
    """Codes that mean blank in a score or a measurement, such as `[-99, 999]`."""
    timezone: str = "UTC"
    """The clinic's timezone, such as `Europe/Madrid`. Times with no zone are in it."""
    date_order: DateOrder | None = None
    """`day_first` or `month_first`, for a table whose dates could be read both ways."""
    study_id: tuple[str, ...] = ()
    """Plan only for patients with this `STUDY_ID`, or with one of a list."""
    rgs_mode: str = Field(default="plus", pattern=r"^[A-Za-z0-9_]{1,30}$")
    """The suffix of the RGS database's tables, as in `session_plus`."""
    closed_weeks: tuple[date, ...] = ()
    """A date in each week in which the clinic was closed, such as `[2026-12-21, 2026-12-28]`."""
    schedule_time: time = time(6)
    """When the schedule runs, in the clinic's timezone."""
    stage_plans: bool = False
    """Let the schedule and the sensor write the current week's plans to the RGS database."""
    fhir_patient_system: str = Field(default="urn:cdss-pipeline:patient", pattern=r"^[A-Za-z][\w+.-]*:\S+$")
    """The URI of the system that patient ids belong to, in FHIR exports."""
    amendments: tuple[Amendment, ...] = ()
    """Changes that hold from a date; see below."""

    @field_validator("timezone")
    @classmethod
    def _known_timezone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("not a timezone name such as Europe/Madrid") from None
        return name

    @field_validator("closed_weeks", "higher_is_worse", "study_id", "missing_values", "amendments", mode="before")
    @classmethod
    def _one_is_a_list(cls, given: object) -> object:
        return [given] if isinstance(given, str | dict) else given or []

    @field_validator("schedule_time", mode="before")
    @classmethod
    def _short_hour(cls, given: object) -> object:
        return given.zfill(5) if isinstance(given, str) else given

    @field_validator("dm_range")
    @classmethod
    def _least_first(cls, bounds: tuple[float, float]) -> tuple[float, float]:
        if bounds[0] >= bounds[1]:
            raise ValueError("give the least value and then the greatest, as in [0, 1]")
        return bounds

    @model_validator(mode="after")
    def _plans_fit_the_week(self) -> Self:
        for day in (date.min, *(amendment.starts for amendment in self.amendments)):
            rules = self.for_week(day)
            if rules.protocols_per_week > (places := rules.days_per_week * rules.protocols_per_day):
                raise ValueError(
                    f"{'' if day == date.min else f'with the amendment from {day}, '}protocols_per_week is "
                    f"{rules.protocols_per_week}, but days_per_week × protocols_per_day leaves room for {places}. "
                    "Lower the first or raise one of the others"
                )
        return self

    def for_week(self, monday: date) -> "Settings":
        """With the amendments that hold by then applied, and no others listed."""
        changes: dict[str, Any] = {"amendments": ()}
        for amendment in sorted(self.amendments, key=lambda amendment: amendment.starts):
            if amendment.starts <= monday:
                changes |= amendment.changes
        return self.model_copy(update=changes)

    @property
    def recorded(self) -> str:
        """The settings that decide a week's results, as the JSON kept with each revision."""
        return self.model_dump_json(exclude=OPERATIONAL | {"amendments"})

    def differences(self, later: "Settings") -> dict[str, tuple[Any, Any]]:
        """Of the recorded settings, each one that differs: its value here, and in `later`."""
        was, now = json.loads(self.recorded), json.loads(later.recorded)
        return {name: (was[name], value) for name, value in now.items() if was[name] != value}

    @classmethod
    def from_record(cls, recorded: str) -> "Settings":
        """What any release stored, as the settings that behave the same in this one."""
        stored = _BEFORE_THEY_EXISTED | {_RENAMED.get(key, key): value for key, value in json.loads(recorded).items()}
        stored["weights"] += [0] * (len(DEFAULT_WEIGHTS) - len(stored["weights"]))  # For metrics added since.
        return cls.model_validate({key: value for key, value in stored.items() if key in cls.model_fields})

    def changed(self, changes: Mapping[str, Any], source: str) -> "Settings":
        """With these values in every week, whatever an amendment says."""
        given = self.model_dump(exclude_unset=True, by_alias=True)
        if amendments := given.get("amendments"):
            given["amendments"] = [{key: each[key] for key in each.keys() - changes.keys()} for each in amendments]
        return validated(Settings, given | dict(changes), source)


def load_settings(data: Path) -> Settings:
    if not data.is_dir():
        raise CdssError(f"{data} is not a folder. Give the data folder; `cdss demo` writes one to copy.")
    if not (path := find_yaml(data, "cdss")):
        return Settings()
    settings = validated(Settings, read_yaml(path), path.name)
    if settings.allowed_protocols:
        raise CdssError(f"{path.name}: allowed_protocols belongs in an amendment, or in protocol_whitelist.yaml.")
    return settings
