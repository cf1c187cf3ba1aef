"""Results as the documents that the commands write."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from imgkit.facts.size import Size
    from imgkit.inspection.inspect import Inspection
    from imgkit.release.nightly import Outcome
    from imgkit.verify.report import Report


def junit(reports: Sequence[Report]) -> str:
    from imgkit.report import junit as document

    return document.junit(reports)


def html(reports: Sequence[Report]) -> str:
    from imgkit.report import pages

    return pages.verification_page(reports)


def size_html(image: str, size: Size) -> str:
    from imgkit.report import pages

    return pages.size_page(image, size)


def nightly_html(outcomes: Sequence[Outcome]) -> str:
    from imgkit.report import pages

    return pages.nightly_page(outcomes)


def nightly_summary(outcomes: Sequence[Outcome]) -> str:
    """In Markdown."""
    from imgkit.report import summary

    return summary.markdown(outcomes)


def sbom(inspection: Inspection) -> dict[str, Any]:
    """A CycloneDX bill of materials."""
    from imgkit.inspection.sbom import of_inspection

    return of_inspection(inspection)
