"""A judgement as JUnit XML: a test case for each job. It is red exactly when the gate is not `pass`."""

from collections import Counter
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from wheelkiln.report import wording
from wheelkiln.report.text import safe
from wheelkiln.triage.judgement import JobResult, Judgement

_LONGEST_LINE = 500
_MOST_FAILURES = 5
_MOST_CONTEXT_LINES = 20


def render_junit(judgement: Judgement) -> str:
    cases = [_case(result) for result in judgement.jobs]
    if not judgement.head.jobs:
        cases.append(Element("testcase", classname="wheelkiln", name="run"))
        SubElement(cases[-1], "error", type="empty", message=wording.title(judgement))
    endings = Counter(child.tag for case in cases for child in case)
    counts = {"tests": len(cases), "failures": endings["failure"], "errors": endings["error"]}
    totals = {name: str(number) for name, number in counts.items()}
    root = Element("testsuites", totals)
    SubElement(root, "testsuite", totals, name="wheelkiln", skipped=str(endings["skipped"])).extend(cases)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _case(result: JobResult) -> Element:
    group = ".".join(["wheelkiln", *(result.axes[axis] for axis in ("os", "backend") if axis in result.axes)])
    case = Element("testcase", classname=safe(group, _LONGEST_LINE), name=safe(result.name, _LONGEST_LINE))
    state = wording.state(result)
    message = safe(wording.quote(result.failures[0]) if result.failures else result.reason, _LONGEST_LINE)
    if result.gate != "pass":
        tag = "error" if wording.is_unsettled(result) else "failure"
        SubElement(case, tag, type=state, message=message).text = _details(result)
    elif not result.job.passed:  # excused, which is not passed
        SubElement(case, "skipped", message=f"{state}: {message}").text = _details(result)
    else:
        SubElement(case, "system-out").text = _details(result)
    return case


def _details(result: JobResult) -> str:
    job = result.job
    lines = [result.reason]
    for failure in result.failures[:_MOST_FAILURES]:
        lines += failure.message or failure.context[:_MOST_CONTEXT_LINES] or [wording.quote(failure)]
    facts = [("Proof", job.proof), ("Wheel", job.wheel), *(("Stand-in", text) for text in job.stand_ins)]
    facts.append(("Tests", job.suite.counts if job.suite else None))
    lines += [f"{name}: {value}" for name, value in (*facts, ("Reproduce", job.reproduce)) if value]
    return "\n".join(safe(line, _LONGEST_LINE) for line in lines if line)
