"""Render a page of templates/. Each extends base.html, which has the head and the style."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..judges.wording import plural
from . import wording
from .text import visible


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(wording=wording, plural=plural, **values)


def _shown(value: Any) -> Any:
    """Make a value safe to show. What a macro gives is markup already, with its text escaped."""
    return value if hasattr(value, "__html__") else visible(value)
