"""Reports as one self-contained web page."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import jinja2

from imgkit.facts.size import Size
from imgkit.report import treemap
from imgkit.util.files import TEMPLATES
from imgkit.util.text import size_text
from imgkit.verify.report import Report

if TYPE_CHECKING:
    from imgkit.release.nightly import Outcome


def html(reports: Sequence[Report]) -> str:
    return _page(", ".join(report.target for report in reports), reports, ())


def nightly_html(outcomes: Sequence["Outcome"]) -> str:
    return _page("Nightly run", [each.report for each in outcomes if each.report], outcomes)


def size_html(image: str, size: Size) -> str:
    return _page(image, (), (), size)


def _page(title: str, reports: Sequence[Report], outcomes: Sequence["Outcome"], size: Size | None = None) -> str:
    loader = jinja2.FileSystemLoader(TEMPLATES)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(size=size_text, tiles=treemap.tiles)
    environment.globals.update(map_width=treemap.WIDTH, map_height=treemap.HEIGHT)
    template = environment.get_template("report.html.j2")
    return template.render(title=title, reports=reports, outcomes=outcomes, size=size) + "\n"
