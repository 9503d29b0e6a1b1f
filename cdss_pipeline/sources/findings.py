"""What reading the input has to say, gathered so that every problem is reported at once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from cdss_pipeline.errors import CdssError

# An error stops the run. A warning deserves a look. A note is normal.
Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Finding:
    table: str
    severity: Severity
    message: str
    rows: tuple[str, ...] = ()
    """The rejected rows that it is about."""


def examples(rows: Sequence[str]) -> str:
    shown = "".join(f"\n  {row}" for row in rows[:3])
    return shown + ("\n  `cdss validate` lists more." if len(rows) > 3 else "")


@dataclass
class Findings:
    found: list[Finding] = field(default_factory=list)

    def add(self, table: str, severity: Severity, message: str, rows: Sequence[str] = ()) -> None:
        if (finding := Finding(table, severity, message, tuple(rows))) not in self.found:
            self.found.append(finding)

    def messages(self, *severities: Severity, table: str | None = None) -> list[str]:
        chosen = (f for f in self.found if f.severity in severities and table in (None, f.table))
        return [finding.message + examples(finding.rows) for finding in chosen]

    @contextmanager
    def gathering(self, table: str) -> Iterator[None]:
        """Record a fault of this table, and go on to the next."""
        try:
            yield
        except CdssError as error:
            self.add(table, "error", str(error))
        except OSError as error:
            if not error.filename:
                raise
            self.add(table, "error", f"{error.filename}: {error.strerror}. Check the file and its permissions.")

    def raise_errors(self) -> None:
        if errors := self.messages("error"):
            # A maximum that differs from the instrument's is often why scores were rejected.
            about_scores = self.messages("error", table="clinical_scores")
            raise CdssError("\n".join(errors + (self.messages("warning", table="subscales") if about_scores else [])))
