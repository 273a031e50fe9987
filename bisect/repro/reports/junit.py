"""A matrix as JUnit XML, a test case for each cell."""

import re
from collections import Counter
from xml.etree import ElementTree

from repro.journal.result import Result
from repro.reports.terminal import inert

_NOT_IN_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def render(result: Result) -> str:
    counts = Counter(cell.status for cell in result.cells)
    totals = {"tests": len(result.cells), "failures": counts["failed"], "errors": 0, "skipped": counts["skipped"]}
    root = ElementTree.Element("testsuites")
    seconds = f"{sum(cell.seconds for cell in result.cells):.3f}"
    suite = ElementTree.SubElement(
        root, "testsuite", {key: str(count) for key, count in totals.items()}, name="repro matrix", time=seconds
    )
    for cell in result.cells:
        name = " ".join(f"{key}={value}" for key, value in cell.values.items()) or cell.scenario
        case = ElementTree.SubElement(
            suite, "testcase", classname=_text(cell.scenario), name=_text(name), time=str(cell.seconds)
        )
        if cell.status != "passed":
            tag = "failure" if cell.status == "failed" else "skipped"
            ElementTree.SubElement(case, tag, message=_text(cell.reason)).text = _text(cell.reason)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def _text(text: str) -> str:
    return _NOT_IN_XML.sub("?", inert(text))
