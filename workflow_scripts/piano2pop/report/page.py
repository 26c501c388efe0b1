"""Fills a template. Every value is escaped, so users' names stay text."""

from pathlib import Path
from typing import Any

import jinja2

from piano2pop.store.files import replacing

TEMPLATES = Path(__file__).with_name("templates")


def write_page(template: str, path: Path, **values: Any) -> None:
    loader = jinja2.FileSystemLoader(TEMPLATES)
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    with replacing(path) as partial:
        partial.write_text(pages.get_template(template).render(**values), encoding="utf-8")
