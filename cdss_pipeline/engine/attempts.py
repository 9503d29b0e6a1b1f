"""Which weeks' last attempt at publishing failed, and why. It is a file of the home, so it needs no run history.

Whoever writes to it holds the home's lock.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from filelock import Timeout

from cdss_pipeline.files import write_atomically
from cdss_pipeline.home import Home
from cdss_pipeline.messages import printable
from cdss_pipeline.weeks import Weeks, now

KILLED = "The run was stopped before it had published."
LAST_ERROR = "last_error.txt"
_FAILED, _OUTPUT, _UNDER_WAY = "failed_weeks.json", "failed_output_{}.json", "weeks_under_way.json"


def failed_weeks(home: Home) -> dict[date, str]:
    """Each with its reason, which may name patients."""
    if not (home.path / _UNDER_WAY).exists():
        return _read(home, _FAILED)
    try:
        with home.lock.acquire(blocking=False):  # A live run would hold it.
            return _read(home, _FAILED) | _read(home, _UNDER_WAY)
    except (Timeout, PermissionError):
        return _read(home, _FAILED)


@contextmanager
def attempting(home: Home, weeks: Weeks) -> Iterator[None]:
    """If the process dies or is interrupted in this block before it notes an outcome, the weeks count as failed."""
    _write(home, _FAILED, failed_weeks(home))
    _write(home, _UNDER_WAY, dict.fromkeys(weeks, KILLED))
    yield
    _write(home, _UNDER_WAY, {})


def note_failure(home: Home, weeks: Weeks, reason: str) -> None:
    _write(home, _FAILED, _read(home, _FAILED) | dict.fromkeys(weeks, reason))
    _write(home, _UNDER_WAY, {})


def note_publication(home: Home, weeks: Weeks) -> None:
    _write(home, _FAILED, {week: reason for week, reason in _read(home, _FAILED).items() if week not in weeks})
    _write(home, _UNDER_WAY, {})


def failed_outputs(home: Home) -> dict[date, str]:
    """The published weeks whose report or staging failed when a run last tried it, each with the reason."""
    return {week: why for file in home.path.glob(_OUTPUT.format("*")) for week, why in _read(home, file.name).items()}


def note_output(home: Home, output: str, weeks: Weeks, failure: str | None) -> None:
    others = {week: why for week, why in _read(home, _OUTPUT.format(output)).items() if week not in weeks}
    _write(home, _OUTPUT.format(output), others | (dict.fromkeys(weeks, failure) if failure else {}))


def keep_last_error(home: Home, text: str) -> None:
    """In full, since a shared event log is told nothing that may name a patient."""
    write_atomically(home.path / LAST_ERROR, f"{now():%Y-%m-%d %H:%M:%S} UTC\n{printable(text)}\n")


def forget_patient(home: Home, patient_id: str) -> None:
    """The weeks stay failed."""
    (home.path / LAST_ERROR).unlink(missing_ok=True)
    erased = "The reason was removed when a patient was erased. Run the week again to see it."
    for name in (_FAILED, *(file.name for file in home.path.glob(_OUTPUT.format("*")))):
        reasons = _read(home, name).items()
        _write(home, name, {week: erased if patient_id.casefold() in why.casefold() else why for week, why in reasons})


def _read(home: Home, name: str) -> dict[date, str]:
    try:
        stored = json.loads((home.path / name).read_text(encoding="utf-8"))
    except (FileNotFoundError, NotADirectoryError, ValueError):  # A damaged note must not keep plans from being made.
        return {}
    return {date.fromisoformat(week): reason for week, reason in stored.items()}


def _write(home: Home, name: str, reasons: dict[date, str]) -> None:
    if reasons:
        write_atomically(home.path / name, json.dumps({str(week): reasons[week] for week in sorted(reasons)}, indent=1))
    else:
        (home.path / name).unlink(missing_ok=True)
