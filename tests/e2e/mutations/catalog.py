"""The mutations. Each is one function that edits a project, by the `unit`, `amount` and `place` that were drawn.

A fault must fail the plain build and test of any project, and a harmless edit must not. An edit of a file outside the
checkout happens to trunk and change alike, after the caches were warmed.
"""

from collections.abc import Callable
from dataclasses import dataclass

from e2e.mutations.project import OUTSIDE, SEARCH_PATH, SUBMODULE, ConflictError

OUTAGES = (
    "curl: (6) Could not resolve host: files.example.org",
    "urllib.error.URLError: <urlopen error [Errno -3] Temporary failure in name resolution>",
    "urllib.error.HTTPError: HTTP Error 503: Service Unavailable",
    "ConnectionResetError: [Errno 104] Connection reset by peer",
    "OSError: [Errno 28] No space left on device",
    "gcc: fatal error: Killed signal terminated program cc1",
)


@dataclass(frozen=True)
class Mutation:
    name: str
    apply: Callable
    needs: str | None = None  # a feature, whose unit the mutation is then given
    weight: int = 1
    trunk_only: bool = False  # no change can cause it
    moves_sum: bool = False  # so it may alter what trunk's failure says


FAULTS, HARMLESS = {}, {}


def _entry(table, **details):
    def add(function):
        table[function.__name__] = Mutation(function.__name__, function, **details)
        return function

    return add


def fault(**details):
    return _entry(FAULTS, **details)


def harmless(**details):
    return _entry(HARMLESS, **details)


def moves_sum(**details):
    """An edit that adds `amount` to its unit's sum: a fault by itself, and harmless once the test expects it."""

    def add(function):
        def with_its_test(project, draw):
            function(project, draw)
            project.expected[draw.unit] += draw.amount

        with_its_test.__name__ = f"{function.__name__}_with_its_test"
        harmless(moves_sum=True, **details)(with_its_test)
        return fault(**details)(function)

    return add


# Headers, flags, generated files, submodules and data


@moves_sum()
def source_edited(project, draw):
    project.add_statement(draw.unit, f"total += {draw.amount};")


@moves_sum()
def header_edited(project, draw):
    project.bump(project.header(draw.unit), draw.amount)


@moves_sum(weight=2)
def header_shadowed(project, draw):
    old = project.header(draw.unit)
    earlier = SEARCH_PATH[: SEARCH_PATH.index(old.split("/")[0])] or SEARCH_PATH[:1]
    new = f"{earlier[draw.place % len(earlier)]}/{draw.unit}.h"
    project.create(new, project.read(old))
    project.bump(new, draw.amount)


@moves_sum()
def optional_header_appears(project, draw):
    project.create(f"include/{draw.unit}_tuning.h", f"#define {draw.macro}_TUNING {draw.amount}\n")


@fault(needs="optional_header")
def optional_header_removed(project, draw):
    project.remove(f"include/{draw.unit}_tuning.h")


@fault(needs="stale_header")
def stale_header_uncovered(project, draw):
    if project.header(draw.unit) != f"include/{draw.unit}.h":
        raise ConflictError(draw.unit)
    project.remove(f"include/{draw.unit}.h")


@fault(needs="linked_headers", weight=2)
def header_link_moved(project, draw):
    if project.read("release.txt") != "RELEASE 0\n":
        raise ConflictError("release.txt")
    project.bump("release.txt", 1)


@fault(needs="twin_headers", weight=2)
def twin_header_dated_later(project, draw):
    project.bump("delay.txt", draw.amount)


@moves_sum()
def flag_edited(project, draw):
    project.bump_flag(draw.unit, draw.amount)


@moves_sum()
def config_flag_edited(project, draw):
    project.options[draw.unit] = project.options.get(draw.unit, 0) + draw.amount


@moves_sum(needs="generator")
def template_edited(project, draw):
    project.bump("csrc/generated.h.in", draw.amount)


@moves_sum(needs="embedded_file")
def embedded_file_edited(project, draw):
    project.bump("csrc/weights.inc", draw.amount)


@moves_sum(needs="submodule", weight=2)
def submodule_edited(project, draw):
    project.bump(f"{SUBMODULE}dep.h", draw.amount)


@fault()
def data_edited(project, draw):
    project.bump("pkg/table.txt", draw.amount)


@fault()
def data_removed(project, draw):
    project.remove("pkg/table.txt")


# Files outside the checkout


@fault(needs="outside_headers", trunk_only=True)
def outside_header_edited(project, draw):
    project.bump(f"{OUTSIDE}include/site.h", draw.amount)


@fault(needs="outside_headers", trunk_only=True)
def outside_header_shadowed(project, draw):
    project.create(f"{OUTSIDE}first/site.h", f"#define SITE {draw.amount}\n")


@fault(needs="outside_headers", trunk_only=True)
def outside_optional_header_appears(project, draw):
    project.create(f"{OUTSIDE}include/patch.h", f"#define PATCH {draw.amount}\n")


@fault(needs="outside_library", trunk_only=True)
def outside_library_edited(project, draw):
    project.bump(f"{OUTSIDE}libextra.c", draw.amount)


@fault(needs="outside_build_input", trunk_only=True)
def outside_build_input_edited(project, draw):
    project.bump(f"{OUTSIDE}machine.txt", draw.amount)


@fault(needs="outside_test_input", trunk_only=True)
def outside_test_input_edited(project, draw):
    project.bump(f"{OUTSIDE}golden.txt", draw.amount)


@fault(needs="outside_sdist_input", trunk_only=True)
def outside_sdist_input_edited(project, draw):
    project.bump(f"{OUTSIDE}stamp.h", draw.amount)


# Builds that fail


@fault(needs="sdist")
def left_out_of_sdist(project, draw):
    project.sdist_excludes.append("pkg/table.txt" if draw.place % 2 else project.sources[draw.unit])


@fault(weight=2)
def undeclared_name(project, draw):
    project.add_statement(draw.unit, f"total += scale{draw.amount};")


@fault()
def error_in_header(project, draw):
    project.append(project.header(draw.unit), f"#error this kernel does not support {draw.amount} channels\n")


@fault()
def header_removed(project, draw):
    project.remove(project.header(draw.unit))
    for folder in SEARCH_PATH:
        project.files.pop(f"{folder}/{draw.unit}.h", None)


@fault()
def header_ignored_by_git(project, draw):
    project.create(".gitignore", "include/local.h\n")
    project.create("include/local.h", "#define LOCAL 0\n")
    project.add_statement(draw.unit, "total += LOCAL;", above='#include "local.h"\n')


@fault(needs="unused_variable")
def warning_made_an_error(project, draw):
    project.flags.append("-Werror=unused-variable")


@fault()
def symbol_defined_twice(project, draw):
    for name in ("csrc/module.c", project.sources[draw.unit]):
        project.append(name, f"int shared{draw.amount} = 1;\n")


@fault(needs="limit_in_build")
def build_refuses_a_number(project, draw):
    project.bump("limit.txt", draw.amount)


@fault(weight=3, trunk_only=True)
def outage(project, draw):
    message = OUTAGES[draw.amount % len(OUTAGES)]
    project.add_step(
        setuptools=f'raise SystemExit("{message}")',
        cmake=f"""
            execute_process(COMMAND ${{CMAKE_COMMAND}} -E echo "{message}")
            message(FATAL_ERROR "a step of the build failed")""",
    )


@fault()
def build_leaves_a_file(project, draw):
    python, cmake = [("Path()", "${CMAKE_SOURCE_DIR}"), ("Path.home()", "$ENV{HOME}")][draw.place % 2]
    project.add_step(
        setuptools=f"""
            if not ({python} / "pkg.lock").exists():
                ({python} / "pkg.lock").touch()
                raise RuntimeError("pkg.lock was missing, and has been written")""",
        cmake=f"""
            if(NOT EXISTS "{cmake}/pkg.lock")
              file(TOUCH "{cmake}/pkg.lock")
              message(FATAL_ERROR "pkg.lock was missing, and has been written")
            endif()""",
    )


# Tests that fail, or prove nothing


@fault()
def undefined_symbol(project, draw):
    project.add_statement(draw.unit, f"total += absent{draw.amount};", above=f"API long absent{draw.amount};\n")


@fault(weight=3)
def crash(project, draw):
    how = "__builtin_abort()" if draw.amount % 4 == 0 else "*(volatile long*)0 = 1"
    project.add_statement(draw.unit, f"if (calls == {1 + draw.place % 3}) {how};")


@fault()
def early_exit(project, draw):
    project.add_statement(draw.unit, "__builtin_exit(0);")


@fault(needs="limit_in_package", weight=3)
def package_refuses_a_number(project, draw):
    project.bump("pkg/limits.py", draw.amount)


@fault()
def missing_import(project, draw):
    project.append("pkg/__init__.py", f"\n\nimport absent_module{draw.amount}\n")


@fault()
def expectation_edited(project, draw):
    project.expected[draw.unit] -= draw.amount


@fault(needs="framework")
def every_test_skipped(project, draw):
    project.skips = True
    project.files.pop("test/test_inputs.py", None)


@fault(needs="framework")
def no_test_collected(project, draw):
    project.prefix = "check"
    project.files.pop("test/test_inputs.py", None)


@fault()
def exception_in_thread(project, draw):
    code = f"""
        def work_on_{draw.unit}():
            raise ValueError("{draw.unit} lost {draw.amount} rows")
        thread = threading.Thread(target=work_on_{draw.unit})
        thread.start()
        thread.join()"""
    project.add_check(f"{draw.unit}_in_thread", code, draw.place)


@fault(weight=2)
def smoke_leaves_a_file(project, draw):
    folder = ("Path(__file__).parent", "Path.home()", "Path(tempfile.gettempdir())", "Path(pkg.__file__).parent")
    code = f"""
        snapshot = {folder[draw.amount % len(folder)]} / "snapshot.txt"
        if not snapshot.exists():
            snapshot.write_text("100")
            raise AssertionError("snapshot.txt was missing, and has been written")"""
    project.add_check("snapshot", code, draw.place)


# The project's own suite


@fault(needs="suite")
def suite_data_edited(project, draw):
    project.read("test/test_inputs.py")
    project.bump("test/golden.txt", draw.amount)


@fault(needs="suite", weight=2)
def failing_parameter_added(project, draw):
    project.read("test/test_inputs.py")
    project.append("test/sizes.py", f"SIZES += [{draw.amount}]\n")


@fault(needs="suite")
def arguments_select_nothing(project, draw):
    project.arguments += ["-k", f"absent{draw.amount}"]


@fault(needs="suite")
def teardown_fails(project, draw):
    code = f'def clean_{draw.unit}():\n    yield\n    raise OSError("{draw.amount} files are still open")\n'
    project.append("conftest.py", f"\n\n@pytest.fixture(autouse=True)\n{code}")


@fault(needs="suite")
def suite_file_cannot_be_imported(project, draw):
    project.create(f"test/test_{draw.unit}.py", f"import absent_helper{draw.amount}\n")


@fault(needs="suite")
def module_left_out_of_wheel(project, draw):
    if project.system != "setuptools":  # whose list of packages lacks the new one
        raise ConflictError(project.system)
    if project.sdist_excludes is not None:  # its MANIFEST.in would bring the module in as data
        raise ConflictError("sdist")
    project.create(f"pkg/{draw.unit}_tools/__init__.py", "")
    project.add_check(f"{draw.unit}_tools", f"import pkg.{draw.unit}_tools", draw.place)


@fault(needs="suite_stops_at_a_failure", weight=2)
def failure_stops_the_suite(project, draw):
    source_edited(project, draw)


@fault(needs="status_rewritten")
def failure_under_a_rewritten_status(project, draw):
    source_edited(project, draw)


@harmless(needs="suite")
def passing_parameter_added(project, draw):
    project.append("test/sizes.py", f"SIZES += [-{draw.amount}]\n")


# Edits that change no result


@harmless()
def readme_edited(project, draw):
    project.append("README.md", f"Note {draw.amount}.\n")


@harmless(weight=2)
def source_lines_moved(project, draw):
    project.prepend(project.sources[draw.unit], "// A note.\n" * (1 + draw.place))


@harmless()
def header_lines_moved(project, draw):
    project.prepend(project.header(draw.unit), "// A note.\n" * (1 + draw.place))


@harmless(weight=3)
def smoke_lines_moved(project, draw):
    project.preamble += ["# A note."] * (1 + draw.place)


@harmless()
def package_lines_moved(project, draw):
    project.prepend("pkg/__init__.py", "# A note.\n" * (1 + draw.place))


@harmless()
def build_lines_moved(project, draw):
    project.steps[:0] = ["# A note."] * (1 + draw.place)


@harmless(weight=2)
def passing_check_added(project, draw):
    project.add_check(f"{draw.unit}_exists", f"assert callable(pkg.{draw.unit})", draw.place)


@harmless()
def warning_added(project, draw):
    project.prepend(project.sources[draw.unit], f'#warning "{draw.unit} is slow"\n')


@harmless()
def unused_header_added(project, draw):
    project.create("include/unused.h", "#error nothing includes this\n")


@harmless()
def unused_flag_added(project, draw):
    project.flags.append(f"-DUNUSED={draw.amount}")


@harmless(needs="submodule", weight=3)
def submodule_lines_moved(project, draw):
    project.prepend(f"{SUBMODULE}dep.h", "// A note.\n")


@harmless(needs="outside_headers")
def outside_lines_moved(project, draw):
    project.prepend(f"{OUTSIDE}include/site.h", "// A note.\n")
