"""Runs any test command. Its results come from `node --test`, or from a JUnit report; never from its output."""

import os
import subprocess
from xml.etree import ElementTree

from .runners import TMP, report_outcome, root

PLACEHOLDER = "{junit}"
REPORT = f"{TMP}/nova-junit.xml"
NODE_REPORTER = os.path.join(os.path.dirname(__file__), "node-reporter.mjs")


def run_tests(command: str) -> int:
    env = {**os.environ, "CI": "true", "NOVA_WORKSPACE": root()[:-1], "NPM_CONFIG_UPDATE_NOTIFIER": "false"}
    if PLACEHOLDER not in command:
        env["NODE_OPTIONS"] = f"{env.get('NODE_OPTIONS', '')} --test-reporter={NODE_REPORTER}"
    code = subprocess.run(["sh", "-c", command.replace(PLACEHOLDER, REPORT)], env=env).returncode
    if os.path.exists(REPORT):
        _read_report()
    return code if code in (126, 127) else min(abs(code), 1)  # some runners exit with their count of failures


def _read_report() -> None:
    seen: dict[str, int] = {}
    for case in ElementTree.parse(REPORT).iter("testcase"):
        parts = (case.get(part, "").removeprefix(root()) for part in ("file", "classname", "name"))
        name = "::".join(dict.fromkeys(filter(None, parts)))
        seen[name] = seen.get(name, 0) + 1
        faults = [*case.findall("failure"), *case.findall("error")]
        outcome = "failed" if faults else "passed" if case.find("skipped") is None else "skipped"
        detail = "\n".join(f"{fault.get('message', '')}\n{fault.text or ''}".strip() for fault in faults)
        report_outcome(name if seen[name] == 1 else f"{name}[{seen[name]}]", outcome, detail)
