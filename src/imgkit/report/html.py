"""Reports as one self-contained web page."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import jinja2

from imgkit import vendors
from imgkit.facts.size import Size
from imgkit.fit import verdict
from imgkit.report import treemap
from imgkit.util.files import TEMPLATES
from imgkit.util.text import size_text, some
from imgkit.verify.report import TRIAL, Report, Result

if TYPE_CHECKING:
    from imgkit.release.nightly import Outcome


def html(reports: Sequence[Report]) -> str:
    return _page(", ".join(report.target for report in reports), reports, ())


def nightly_html(outcomes: Sequence["Outcome"]) -> str:
    return _page("Nightly run", [each.report for each in outcomes if each.report], outcomes)


def size_html(image: str, size: Size) -> str:
    return _page(image, (), (), size)


def _to_look_at(report: Report) -> list[Result]:
    """The trial is at the top of the page, and comes again only for its warnings."""
    has_warnings = bool(report.trial and report.trial.warnings)
    return [
        each
        for each in report.results
        if (has_warnings if each.kind == TRIAL else each.misses or each.status != "passed")
    ]


def _where_it_runs(report: Report) -> Iterator[tuple[str, str]]:
    """From the report alone, so a platform of the project's own has only what `runs_on` says."""
    if report.stack and report.needs:
        needs, user = verdict.summary(report.stack, report.needs, vendors.builtin()), report.stack.config.get("user")
        yield "Runs as", f"{user} (uid {needs.uid})" if user and not user[0].isdigit() else user or str(needs.uid)
        yield (
            "Needs",
            f"an {needs.arch} host" + (" and no GPU" if needs.platform == "cpu" else f" with {needs.platform}"),
        )
        if needs.gpus:
            yield "GPUs", "; ".join(f"{some(names, 3)} ({target})" for target, names in needs.gpus.items())
        if needs.driver:
            yield "Driver", f"{needs.driver} or later"
    if hosts := [
        f"{each.name.removeprefix('runs on ')} ({each.status})" for each in report.results if each.kind == "runs_on"
    ]:
        yield "Checked for", "; ".join(hosts)
    if simulated := [each.text for each in report.trial.simulated] if report.trial else []:
        yield "Simulated", ". ".join(simulated)


def _page(title: str, reports: Sequence[Report], outcomes: Sequence["Outcome"], size: Size | None = None) -> str:
    loader = jinja2.FileSystemLoader(TEMPLATES)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(
        size=size_text, tiles=treemap.tiles, where_it_runs=_where_it_runs, to_look_at=_to_look_at
    )
    environment.globals.update(map_width=treemap.WIDTH, map_height=treemap.HEIGHT)
    template = environment.get_template("report.html.j2")
    return template.render(title=title, reports=reports, outcomes=outcomes, size=size) + "\n"
