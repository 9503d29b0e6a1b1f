"""What openpyxl's streaming reader does not tell: a sheet's merged ranges, and its formulas with no saved value."""

import io
import re
from dataclasses import dataclass, field
from xml.etree.ElementTree import iterparse

from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.worksheet.cell_range import CellRange

_MENTIONS = re.compile(rb"<(\w+:)?(mergeCell|f)[ >/]")


@dataclass
class Oddities:
    merged: list[CellRange] = field(default_factory=list)
    unsaved: dict[int, str] = field(default_factory=dict)
    """By the column's position, its first cell with such a formula."""


def find_oddities(xml: bytes, *, never_calculated: bool) -> Oddities:
    """A program that writes a workbook without calculating it saves no value for a formula, or a 0."""
    found = Oddities()
    for _, element in iterparse(io.BytesIO(xml)) if _MENTIONS.search(xml) else ():
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            found.merged.append(CellRange(element.attrib["ref"]))
        elif tag == "c" and element.find("{*}f") is not None:
            value, place = element.findtext("{*}v"), element.get("r", "A1")
            saved_as_text = element.get("t") in ("str", "inlineStr")
            if not (value or saved_as_text) or (never_calculated and value == "0"):
                found.unsaved.setdefault(coordinate_to_tuple(place)[1] - 1, place)
        elif tag == "row":
            element.clear()
    return found
