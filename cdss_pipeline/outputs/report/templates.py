"""The pages' templates, in which every value is escaped."""

from datetime import date
from functools import cache
from pathlib import Path

import jinja2

from cdss_pipeline.messages import counted
from cdss_pipeline.outputs.explanation import words
from cdss_pipeline.outputs.explanation.changes import LABELS
from cdss_pipeline.weeks import WEEKDAYS

PAGES = Path(__file__).with_name("pages")


def render(name: str, **values: object) -> str:
    return _environment().get_template(name).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PAGES),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals |= {"weekdays": WEEKDAYS, "metrics": LABELS}
    environment.filters |= {
        "number": lambda value: "missing" if value is None else f"{value:z.3f}",
        "percent": lambda value: f"{value:.0%}",
        "counted": counted,
        "weekday": date.weekday,
        "duration": words.length,
        **{each.__name__: each for each in (words.long_day, words.short_day, words.minutes, words.prior_week)},
    }
    return environment
