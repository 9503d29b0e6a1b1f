"""A folder of pages: their names, writing them whole and private, and taking a patient out of them."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from markupsafe import escape

from cdss_pipeline.files import DRAFTS, private_file
from cdss_pipeline.home import Home

KINDS = ("patient", "handout")
INDEX = "index.html"
FAILED = '<p class="notice failed">{}</p>'  # It holds only until a run succeeds, so no kept page has it.


def page_name(patient_id: str, kind: str = "patient") -> str:
    """Safe in any folder and URL, and distinct even where file names ignore case."""
    slug = re.sub(r"[^a-z0-9]+", "-", patient_id.lower())[:40]
    suffix = "" if slug == patient_id else "_" + hashlib.sha256(patient_id.encode()).hexdigest()[:12]
    return f"{kind}-{slug}{suffix}.html"


@dataclass(frozen=True)
class Folder:
    path: Path
    keeping: bool = False
    """Whether a page that is replaced or removed stays, as `earlier-N-NAME`."""

    def write(self, name: str, text: str) -> None:
        target, content = self.path / name, text.encode()
        if target.is_file() and not target.is_symlink():
            if target.read_bytes() == content:
                target.chmod(0o600)
                return
            self._keep(target)
        with private_file(target, durable=False) as draft:
            draft.write_bytes(content)

    def remove(self, names: Iterable[str]) -> None:
        for page in (self.path / name for name in names):
            if page.is_file():
                self._keep(page)
                page.unlink()

    def pages(self) -> set[str]:
        """The names of the patients' pages and handouts."""
        return {page.name for kind in KINDS for page in self.path.glob(f"{kind}-*.html")}

    def _keep(self, page: Path) -> None:
        if self.keeping and page.suffix == ".html":
            places = (page.with_name(f"earlier-{number}-{page.name}") for number in count(1))
            with private_file(next(place for place in places if not place.exists())) as draft:
                draft.write_bytes(re.sub(FAILED.format("[^<]*").encode(), b"", page.read_bytes()))


def forget_patient(home: Home, patient_id: str) -> None:
    """Take a patient out of every page in the home. Call it under the home's lock; it can be repeated."""
    names = "|".join(re.escape(page_name(patient_id, kind)) for kind in KINDS)
    for path in sorted(home.reports.glob("*/*")):
        half_written = path.match(DRAFTS)
        if half_written or re.fullmatch(rf"(earlier-\d+-)?({names})", path.name):
            path.unlink()
        elif re.fullmatch(rf"(earlier-\d+-)?{INDEX}", path.name):
            Folder(path.parent).write(path.name, _without(path.read_text(encoding="utf-8"), patient_id))


def _without(cohort_page: str, patient_id: str) -> str:
    """Every release's cohort page has a patient's id as the heading of their row. Doubts list ids in `li`s."""
    shown = re.escape(escape(patient_id))
    row = rf'<tr[^>]*><th scope="row">(<a [^>]*>)?{shown}(</a>)?</th>.*?</tr>'
    listed = rf"(?:(?<=atient )|(?<=atients )|(?<=, )){shown}(?=[,:]| and [\d,]+ more)"
    page = re.sub(row, "", cohort_page, flags=re.DOTALL)
    return re.sub(r"<li>.*?</li>", lambda notice: re.sub(listed, "(erased)", notice[0]), page)
