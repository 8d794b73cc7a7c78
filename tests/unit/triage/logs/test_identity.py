"""Noise never changes a failure's identity, and anything else does."""

import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wheelkiln.triage.logs.paths import mask_paths

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=15)
FRAME = 'Traceback (most recent call last):\n  File "{root}/smoke.py", line {line}, in <module>\n    run()\n'

# `what` is the substance. Every other field is noise.
TEMPLATES = [
    "{root}/csrc/a.cpp:{line}:{column}: error: '{what}' was not declared in this scope",
    "{root}/csrc/{what}.cpp:{line}:{column}: error: expected ';'",
    "{root}/csrc/{what}/decode.cpp:{line}:{column}: error: expected ';'",
    "{root}/csrc/a.cpp:{line}:{column}: error: expected ';'\n {line} |   int {what}\n      |      ^",
    "{root}/csrc/a.cpp:{line}:{column}: fatal error: {what}.h: No such file or directory",
    "{root}\\csrc\\a.cpp({line},{column}): error C2065: '{what}': undeclared identifier",
    '{root}/csrc/a.cu({line}): error: identifier "{what}" is undefined',
    "/usr/bin/ld: /tmp/cc{six}.o: a.cpp:(.text+0x{line:x}): undefined reference to `{what}'",
    "CMake Error at {root}/CMakeLists.txt:{line} (message):\n  The codec cannot be built:\n\n    {what}",
    "CMake Error at a.cmake:{line} (message):\n  No {what} in /b/CMakeFiles/CMakeScratch/TryCompile-{six}",
    FRAME + "ImportError: /tmp/tmp{eight}/env/lib/python3.12/site-packages/demo/_C.so: undefined symbol: {what}",
    FRAME + 'RuntimeError: torch_call_dispatcher("aten::{what}", "") API call failed at {root}/csrc/a.h, line {line}',
    FRAME + "RuntimeError: <{what} object at 0x7f{address:010x}> (pid {port}) gave up after {seconds:.2f}s",
    FRAME + "RuntimeError: {what} at localhost:{port} was silent at 2026-01-05 10:{column:02}:00",
    FRAME + "FileNotFoundError: [Errno 2] No such file or directory: '/tmp/tmp{eight}/{what}.png'",
    FRAME + "AssertionError: Tensor-likes are not close!\n\nMismatched elements: {what}",
    FRAME.replace("run()", "assert {what}()") + "AssertionError",
    "FAILED tests/test_a.py::test_{what} - assert 0\n1 failed in {seconds:.2f}s",
    "FAILED tests/test_a.py::test_a[{what}] - assert 0",
    "___ test_a ___\nE   assert 'x' == '{what}'\n\nFAILED test_a.py::test_a - asse...",
    "ERROR: No matching distribution found for {what}",
    "curl: (7) Failed to connect to {what}.example.invalid port {port} after {line} ms: Connection refused",
    "Fatal Python error: Aborted\n\nCurrent thread 0x00007f{address:010x} (most recent call first):\n"
    '  File "{root}/tests/test_a.py", line {line} in test_{what}',
    "[wheelkiln] error: audit torch-abi: demo/a.so uses {what}",
    "packer[{port}]: cannot seal {what} in {root}/csrc/tables.bin after {seconds:.1f} seconds",
]


def letters(size):
    return st.text(string.ascii_lowercase + string.digits, min_size=size, max_size=size)


ROOTS = st.one_of(
    st.sampled_from(["/home/runner/work/demo/demo", "/__w/demo/demo", "D:\\a\\demo\\demo", "/Users/me/demo"]),
    letters(8).map("/home/me/.cache/wheelkiln/work/{}/source".format),
    letters(8).map("/tmp/pip-req-build-{}".format),
    letters(8).map("/tmp/tmp{}/checkout".format),
)
NOISE = st.fixed_dictionaries(
    {
        "root": ROOTS,
        "line": st.integers(1, 9999),
        "column": st.integers(1, 59),
        "port": st.integers(1024, 65535),
        "address": st.integers(0, 16**10 - 1),
        "seconds": st.floats(0.1, 999),
        "six": letters(6),
        "eight": letters(8),
        "prefix": st.sampled_from(["", "      ", "2026-01-05T10:11:12.1234567Z ", "#7 12.34 ", "\x1b[31m"]),
        "newline": st.sampled_from(["\n", "\r\n"]),
        "lines_before": st.integers(0, 9),
    }
)
NAMES = st.from_regex(r"[a-s][a-z_]{0,9}[0-9]{0,3}", fullmatch=True)


def render(template, what, noise):
    lines = ["+ ./build", *template.format(what=what, **noise).split("\n"), "[wheelkiln] exit status 1"]
    lines[:0] = ["Building"] * noise["lines_before"]
    return "".join(noise["prefix"] + line + noise["newline"] for line in lines)


@pytest.mark.parametrize("template", TEMPLATES)
@SEEDED
@given(what=NAMES, one=NOISE, other=NOISE)
def test_noise_never_changes_an_identity(explain, news, template, what, one, other):
    head, base = render(template, what, one), render(template, what, other)
    identities = [{failure.identity for failure in explain(log) if not failure.vague} for log in (head, base)]
    assert identities[0] == identities[1] != set()
    assert news(head, base) == []


@pytest.mark.parametrize("template", TEMPLATES)
@SEEDED
@given(names=st.lists(NAMES, min_size=2, max_size=2, unique=True), one=NOISE, other=NOISE)
def test_different_failures_never_excuse_each_other(news, template, names, one, other):
    assert news(render(template, names[0], one), render(template, names[1], other))


@SEEDED
@given(templates=st.lists(st.sampled_from(TEMPLATES), min_size=2, max_size=2), noise=NOISE, is_first=st.booleans())
def test_a_failure_on_the_base_never_hides_a_new_one(news, templates, noise, is_first):
    old, new = render(templates[0], "old", noise), render(templates[1], "new", noise)
    assert news(new + old if is_first else old + new, old)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("AssertionError: 3 != 4", "AssertionError: 3 != 5"),
        ("AssertionError: 0x89504e47 != 0", "AssertionError: 0x47494638 != 0"),
        ("AssertionError: '10:00:00' != ''", "AssertionError: '11:00:00' != ''"),
        (f"AssertionError: {'a' * 64} != 0", f"AssertionError: {'b' * 64} != 0"),
        ("FAILED a.py::test_wait[5s] - assert 0", "FAILED a.py::test_wait[6s] - assert 0"),
        ("FAILED png/tests/a.py::test_a - assert 0", "FAILED gif/tests/a.py::test_a - assert 0"),
        ("ImportError: libcudart.so.12: cannot open it", "ImportError: libcudart.so.13: cannot open it"),
        ("ImportError: version `GLIBC_2.34' not found", "ImportError: version `GLIBC_2.38' not found"),
        (
            "ERROR: No matching distribution found for a==1.2.3.4",
            "ERROR: No matching distribution found for a==1.2.3.5",
        ),
        ("a.c:1:1: error: no match for 'operator<'", "a.c:1:1: error: no match for 'operator>'"),
        ("a.c:1:1: error: no match for 'operator/'", "a.c:1:1: error: no match for 'operator/='"),
        ("RuntimeError: decoder exited with code 3: bad row", "RuntimeError: decoder exited with code 3: bad tag"),
        ("RuntimeError: row 3 is short", "RuntimeError: row 4 is short"),
    ],
)
def test_values_are_substance(news, one, other):
    assert news(one, other)


@pytest.mark.parametrize(
    ("path", "masked"),
    [
        ("/cache/work/k3j2/source/pkg/ops.cpp", "pkg/ops.cpp"),
        ("/cache/work/k3j2/env/lib/python3.12/site-packages/torch/_ops.py", "torch/_ops.py"),
        ("C:\\runner\\_work\\a\\a\\pkg\\csrc\\io\\cpu\\../../compat.h", "csrc/compat.h"),
        ("/anywhere/src/io/png.c", "src/io/png.c"),
        ("/anywhere/pkg/__init__.py", "pkg/__init__.py"),
        ("../pkg/ops.cpp", "pkg/ops.cpp"),
        ("https://example.invalid/a/b", "https://example.invalid/a/b"),
    ],
)
def test_a_path_keeps_what_names_the_file(path, masked):
    assert mask_paths(f"in '{path}':") == f"in '{masked}':"
