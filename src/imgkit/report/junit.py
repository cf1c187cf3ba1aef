"""Reports as JUnit XML."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from imgkit.verify.report import Report

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit(reports: Sequence[Report]) -> str:
    root = ElementTree.Element("testsuites")
    for report in reports:
        suite = ElementTree.SubElement(
            root,
            "testsuite",
            name=report.target,
            tests=str(len(report.results)),
            failures=str(len(report.having("failed"))),
            skipped=str(len(report.having("skipped")) + len(report.having("not-rehearsed"))),
            errors="0",
            time=f"{sum(result.seconds for result in report.results):.3f}",
        )
        for result in report.results:
            case = ElementTree.SubElement(
                suite, "testcase", classname=report.target, name=result.name, time=f"{result.seconds:.3f}"
            )
            misses = [miss.text for miss in result.misses]
            if result.status == "failed":
                failure = ElementTree.SubElement(case, "failure", message="; ".join(misses) or result.detail)
                failure.text = "\n".join(filter(None, (result.place, *misses, result.output)))
            elif result.status != "passed":
                ElementTree.SubElement(case, "skipped", message=f"{result.status}: {result.detail}")
            elif misses:
                ElementTree.SubElement(case, "system-out").text = "\n".join(f"warning: {miss}" for miss in misses)
        if report.notes:
            notes = (f"note: {each.kind}: {each.subject}: {each.text}" for each in report.notes)
            ElementTree.SubElement(suite, "system-out").text = "\n".join(notes)
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    return '<?xml version="1.0" encoding="utf-8"?>\n' + _NOT_XML.sub("\ufffd", text) + "\n"
