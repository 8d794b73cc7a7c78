import pytest

EXIT = "##[error]Process completed with exit code 1."
ERROR = "a.c:1:1: error: expected ';'"


def step(script, *output):
    return "\n".join(
        [f"##[group]Run {script}", f"\x1b[36;1m{script}\x1b[0m", "shell: bash", "##[endgroup]", *output, ""]
    )


def texts(failures):
    return [failure.text for failure in failures]


def test_only_the_failed_step_counts(explain):
    log = step("probe", "b.c:1:1: error: no AVX") + step("make || echo 'error: build'", ERROR, EXIT)
    log += step("report", "fatal: no branch") + "Post job cleanup.\n##[error]cache is gone\n"
    (failure,) = explain(log)
    assert (failure.text, failure.line) == (ERROR, 10)


def test_an_annotation_in_a_step_that_passed_is_no_failure(explain):
    assert texts(explain(step("lint", "##[error]old style") + step("make", ERROR, EXIT))) == [ERROR]


def test_a_log_that_is_cut_off_failed_in_its_last_step(explain):
    assert texts(explain(step("probe", "error: harmless") + step("make", ERROR))) == [ERROR]


def test_what_the_runner_prints_after_the_exit_is_no_failure(explain):
    assert texts(explain(step("make", ERROR, EXIT, "Error: No such container: app"))) == [ERROR]


def test_every_failed_step_counts(explain):
    log = step("make", ERROR, EXIT) + step("mypy", "a.py:1: error: Name is not defined", EXIT)
    assert [failure.category for failure in explain(log)] == ["compile", "lint"]


def test_a_group_that_a_script_opens_is_output(explain):
    assert texts(explain(step("./ci.sh", "##[group]Run the build", ERROR, "##[endgroup]", EXIT))) == [ERROR]


def test_the_failed_step_is_found_after_many_that_passed(explain):
    assert texts(explain(step("true", "error: harmless") * 500 + step("make", ERROR, EXIT))) == [ERROR]


def test_a_known_failure_does_not_excuse_another_step_that_fails_silently(news):
    base = step("make", ERROR, EXIT) + step("./check")
    head = step("make", ERROR, EXIT) + step("./check", EXIT)
    assert texts(news(head, base)) == [EXIT]
    assert news(head, head) == []


def test_only_the_last_step_of_a_cell_counts(explain):
    log = f"""[wheelkiln] step: provision
error: Connection reset by peer
[wheelkiln] step: compile
[wheelkiln] $ sh -c 'echo error: x'
[wheelkiln] note: No space left on device
[wheelkiln] warning: fatal error: y
{ERROR}
[wheelkiln] exit status 1
"""
    assert texts(explain(log)) == [ERROR]


@pytest.mark.parametrize(
    ("ending", "category", "transient", "vague"),
    [
        ("exit status 1", "exit", False, True),
        ("killed by signal SIGSEGV", "crash", False, False),
        ("killed by signal SIGKILL", "crash", False, False),
        ("timed out after 600 s", "timeout", False, False),
        ("error: audit torch-abi: a.so uses Connection refused", "audit", False, False),
        ("error: conda-forge cannot provide libfoo: no candidates", "wheelkiln", False, False),
        ("error: conda-forge cannot provide libfoo: connection reset by peer", "network", True, False),
        ("error: cannot copy the source: No space left on device", "disk", True, False),
        ("error: the build failed with exit code 2", "wheelkiln", False, False),
    ],
)
def test_the_endings_of_a_cell(explain, ending, category, transient, vague):
    (failure,) = explain(f"[wheelkiln] step: smoke\n[wheelkiln] $ python smoke.py\n[wheelkiln] {ending}\n")
    assert (failure.category, failure.transient, failure.vague) == (category, transient, vague)


def test_each_finding_of_an_audit_is_a_failure(explain):
    log = "[wheelkiln] step: audit\n" + "".join(f"[wheelkiln] error: audit rpath: pkg/{n}.so: /opt\n" for n in "ab")
    assert len(explain(log)) == 2
