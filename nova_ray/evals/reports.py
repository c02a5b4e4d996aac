"""An eval's result as JUnit XML and as Markdown."""

import re
from xml.etree import ElementTree

from nova_actors.redaction import redact
from nova_ray.report import Report

NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit(document: Report) -> bytes:
    """While the gates hold, a case that fell short is marked as skipped, so that CI agrees with the exit code."""

    def add(name: str, seconds: float, outcome: str, message: str, text: str = "") -> None:
        case = ElementTree.SubElement(
            suite, "testcase", classname=suite.get("name", ""), name=_xml(name), time=f"{seconds:.3f}"
        )
        if outcome:
            ElementTree.SubElement(case, outcome, message=_xml(message)).text = _xml(text)

    suite, has_failed = ElementTree.Element("testsuite", name=_xml(document["request"])), bool(document["failures"])
    add("gates", 0, "failure" * has_failed, document["reason"])
    for case in document["cases"]:
        outcome = "error" if case["errors"] else "" if case["score"] == 1 else "failure" if has_failed else "skipped"
        add(case["id"], sum(case["seconds"]), outcome, f"Scored {case['score']:.2f}. {case['reason']}", case["output"])
    counts = {"tests": len(suite)} | {
        name: len(suite.findall(f"*/{tag}"))
        for name, tag in [("failures", "failure"), ("errors", "error"), ("skipped", "skipped")]
    }
    suite.attrib |= {name: str(count) for name, count in counts.items()}
    return bytes(ElementTree.tostring(suite, "utf-8", xml_declaration=True))


def markdown(document: Report) -> str:
    (low, high), verdict = document["interval"], _cell(document["reason"]) or "It passes its gates."
    lines = [
        f"# {_cell(document['request'])}",
        "",
        f"Score **{document['score']:.2f}** ({low:.2f} to {high:.2f}) on {_cell(document['model'])}. {verdict}",
    ]
    lines += ["", "| Case | Score | Baseline | Why |", "|---|---|---|---|"]
    for case in sorted(document["cases"], key=lambda case: case["score"]):
        before = f"{case['baseline']:.2f}" if "baseline" in case else ""
        why = "Error: " * bool(case["errors"]) + _cell(case["reason"])
        lines.append(f"| {_cell(case['id'])} | {case['score']:.2f} | {before} | {why} |")
    return "\n".join(lines) + "\n"


def _xml(text: str) -> str:
    return NOT_XML.sub("?", redact(text))


def _cell(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&!@#~$]", r"\\\g<0>", " ".join(_xml(text).split()))
