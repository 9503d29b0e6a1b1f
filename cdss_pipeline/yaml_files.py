"""The data folder's YAML files, read into validated models."""

import difflib
from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cdss_pipeline.errors import CdssError
from cdss_pipeline.spelling import decode, spelling

MAX_BYTES = 256 * 1024
MAX_DEPTH = 16
SUFFIXES = (".yaml", ".yml")

Model = TypeVar("Model", bound=BaseModel)


class _Loader(yaml.BaseLoader):
    """Leaves scalars as text for the model to type: YAML's own rules read 0201 as octal and 10:30 as 630."""

    depth = 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise yaml.YAMLError(f"it is nested more than {MAX_DEPTH} levels deep")
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.YAMLError(f"{key.value} appears a second time on line {key.start_mark.line + 1}")
            seen.add(key.value if isinstance(key, yaml.ScalarNode) else None)
        pairs = super().construct_mapping(node, deep).items()
        return {key: None if value in ("", "~", "null") else value for key, value in pairs}


def find_yaml(folder: Path, stem: str) -> Path | None:
    found = sorted(p for p in folder.iterdir() if p.suffix.lower() in SUFFIXES and spelling(p.stem) == spelling(stem))
    if len(found) > 1:
        raise CdssError(f"{found[0].name} and {found[1].name} are both in {folder}. Keep one.")
    return found[0] if found else None


def read_yaml(path: Path) -> Any:
    if path.stat().st_size > MAX_BYTES:
        raise CdssError(
            f"{path.name}: it is over the limit of {MAX_BYTES // 1024} KiB. Check that it is the right file."
        )
    return parse_yaml(decode(path.read_bytes())[0], path.name) or {}


def parse_yaml(text: str, name: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise CdssError(f"{name}: not valid YAML{line}: {error.problem}. Correct it; indent with spaces.") from None
    except yaml.YAMLError as error:
        raise CdssError(f"{name}: {error}. Correct the file.") from None


def validated(model: type[Model], content: Any, name: str) -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise CdssError("\n".join(f"{name}: {_explain(model, e)}" for e in error.errors()[:20])) from None


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        name = str(error["loc"][-1])
        if name != key and name in model.model_fields:
            return f"{key}: {name} holds for all weeks, and cannot be set here. Move it to the top level."
        close = difflib.get_close_matches(name.lower(), model.model_fields, n=1)
        return f"unknown key {key}. " + (f"Did you mean {close[0]}?" if close else "Remove it.")
    if error["type"] == "missing":
        return f"{key} is missing. Add it."
    if error["type"] == "model_type":
        return f"{key or 'the file'} must hold lines of the form `key: value`. Correct it."
    given = f" is {error['input'][:60]!r}" if isinstance(error["input"], str) else ""
    cause = error["msg"].removeprefix("Value error, ")
    return f"{key}{given}: {cause}. Correct it." if key else f"{cause}."
