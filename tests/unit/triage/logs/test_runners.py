import pytest

START = "=== test session starts ===\n"
PRINTED = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\nValueError: expected by the test\n'


def pytest_log(message="assert 1 == 2", summary=" - assert 1 == 2", captured=""):
    return f"""{START}{PRINTED}=== FAILURES ===
___ TestPng.test_rows[a b] ___
>       assert rows == 2
E       {message}

test_png.py:9: AssertionError
--- Captured stderr call ---
{captured}
=== short test summary info ===
FAILED test_png.py::TestPng::test_rows[a b]{summary}
=== 1 failed, 3 passed in 0.12s ===
"""


def unittest_log(name="test_rows", message="AssertionError: 1 != 2"):
    return f"""[wheelkiln] $ python smoke.py
{PRINTED}.F
======================================================================
FAIL: {name} (__main__.Png.{name})
----------------------------------------------------------------------
Traceback (most recent call last):
  File "smoke.py", line 9, in check
    self.assertEqual(rows, 2)
{message}

----------------------------------------------------------------------
Ran 2 tests in 0.010s

FAILED (failures=1)
"""


def test_pytest_gives_one_failure_for_each_test(explain):
    (failure,) = explain(pytest_log(captured="ERROR: Connection reset by peer"))
    assert failure.text == "FAILED test_png.py::TestPng::test_rows[a b] - assert 1 == 2"
    assert (failure.test, failure.transient) == ("test_png.py::TestPng::test_rows[a b]", False)


def test_the_width_of_the_terminal_is_noise(news):
    assert news(pytest_log(summary=" - asse..."), pytest_log()) == []


def test_a_summary_that_is_cut_short_hides_no_difference(news):
    assert news(pytest_log("assert 1 == 3", " - asse..."), pytest_log("assert 1 == 2", " - asse..."))


def test_a_cause_in_captured_output_is_part_of_the_identity(news):
    assert news(*(pytest_log(captured=f"a.c:1:1: error: '{name}' undeclared") for name in "fg"))


def test_a_known_cause_is_shown_where_the_summary_lacks_it(explain):
    (failure,) = explain(pytest_log("ImportError: a.so: undefined symbol: f", summary=""))
    assert (failure.text, failure.category) == ("E       ImportError: a.so: undefined symbol: f", "loader")


@pytest.mark.parametrize("start", [START, "+ pytest -q\n", ""])
def test_what_a_passing_run_printed_is_no_failure(explain, start):
    log = f"{start}{PRINTED}3 passed in 0.12s\nerror: the coverage is too low\n"
    assert [failure.text for failure in explain(log)] == ["error: the coverage is too low"]


def test_a_run_that_is_cut_short_keeps_its_failures(explain):
    log = f"{START}test_a.py::test_one FAILED [ 50%]\ntest_a.py::test_two Fatal Python error: Aborted\n"
    assert [failure.category for failure in explain(log)] == ["test", "crash"]


def test_unittest_gives_the_exception_and_names_the_test(explain):
    (failure,) = explain(unittest_log())
    assert (failure.text, failure.test) == ("AssertionError: 1 != 2", "test_rows (__main__.Png)")


@pytest.mark.parametrize("change", [{"name": "test_columns"}, {"message": "AssertionError: 1 != 3"}])
def test_another_test_or_value_under_unittest_is_another_failure(news, change):
    assert news(unittest_log(**change), unittest_log())


def test_unittest_names_a_test_alike_on_every_python(news):
    before_3_11 = unittest_log().replace("Png.test_rows)", "Png)")
    assert before_3_11 != unittest_log()
    assert news(before_3_11, unittest_log()) == []
