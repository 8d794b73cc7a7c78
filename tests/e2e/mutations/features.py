"""What a project may have from its first commit on. Each feature is sound, and gives mutations something to break."""

from e2e.mutations.project import OUTSIDE, SUBMODULE, ConflictError

FEATURES = {}
FAR = 1000  # more than any mutations add up to, so that two faults never cancel
MESSAGES = (
    "this kernel does not support {} channels",
    "cannot export {} dims",
    "wrong with thread={}",
    "worker {} gave another result",
    "decoding took {} s, limit is 1",
    "bad pixel in line {}",
    "cannot import {} planes",
    "process {} rows at most",
    "wrong sum at offset 0x{}",
    "the stride 1:{} is refused",
    "tile tmp{} is empty",
    "expected opset 2.{}",
)


def feature(function):
    FEATURES[function.__name__] = function
    return function


@feature
def stale_header(project, draw):
    project.files[f"include/{draw.unit}.h"] = project.read(f"vendor/{draw.unit}.h")
    project.bump(f"vendor/{draw.unit}.h", FAR)


@feature
def optional_header(project, draw):
    project.create(f"include/{draw.unit}_tuning.h", f"#define {draw.macro}_TUNING {3 * FAR}\n")
    project.expected[draw.unit] += 3 * FAR


@feature
def unused_variable(project, draw):
    project.add_statement(draw.unit, "int spare;")


@feature
def generator(project, draw):
    project.create("csrc/generated.h.in", "#define GENERATED 0\n")
    project.add_step(
        setuptools="""
            Path("build/generated").mkdir(parents=True, exist_ok=True)
            Path("build/generated/generated.h").write_text(Path("csrc/generated.h.in").read_text())
            flags.append("-Ibuild/generated")""",
        cmake="""
            configure_file(csrc/generated.h.in generated/generated.h)
            include_directories(${CMAKE_BINARY_DIR}/generated)""",
    )
    project.add_statement(draw.unit, "total += GENERATED;", above='#include "generated.h"\n')


@feature
def linked_headers(project, draw):
    """The link's name is so long that gcc takes the header's real path instead."""
    link = "current" * 30
    project.create("release.txt", "RELEASE 0\n")
    for release in (0, 1):
        project.create(f"releases/{release}/library.h", f"#define LIBRARY {release * 5 * FAR}\n")
    project.add_step(
        setuptools=f"""
            Path("build").mkdir(exist_ok=True)
            (link := Path("build/{link}")).unlink(missing_ok=True)
            link.symlink_to(Path("releases", Path("release.txt").read_text().split()[1]).absolute())
            flags.append(f"-isystem{{link}}")""",
        cmake=f"""
            file(READ release.txt release)
            string(REGEX MATCH "[0-9]+" release "${{release}}")
            file(CREATE_LINK ${{CMAKE_SOURCE_DIR}}/releases/${{release}} ${{CMAKE_BINARY_DIR}}/{link} SYMBOLIC)
            include_directories(SYSTEM ${{CMAKE_BINARY_DIR}}/{link})""",
    )
    project.add_statement(draw.unit, "total += LIBRARY;", above="#include <library.h>\n")


@feature
def twin_headers(project, draw):
    """Under `#pragma once`, gcc takes the two copies for one header as long as their times are equal."""
    project.create("twin.h", "#pragma once\nstruct twin { int size; };\n")
    project.create("delay.txt", "DELAY 0\n")
    project.create(
        "twins.sh",
        'mkdir -p "$1" && cp twin.h "$1/one.h" && cp twin.h "$1/other.h"\n'
        'touch -d @1000 "$1/one.h" && touch -d @$((1000 + $(cut -d" " -f2 delay.txt))) "$1/other.h"\n',
    )
    project.add_step(
        setuptools="""
            __import__("subprocess").run(["sh", "twins.sh", "build/twins"], check=True)
            flags.append(f"-I{Path('build/twins').absolute()}")""",
        cmake="""
            execute_process(COMMAND sh twins.sh ${CMAKE_BINARY_DIR}/twins WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
            include_directories(${CMAKE_BINARY_DIR}/twins)""",
    )
    project.add_statement(draw.unit, "(void)sizeof(struct twin);", above="#include <one.h>\n#include <other.h>\n")


@feature
def embedded_file(project, draw):
    """The assembler reads it, so the preprocessor's output does not show it."""
    project.create("csrc/weights.inc", ".long 0\n")
    project.add_step(
        setuptools='flags.append("-Wa,-Icsrc")', cmake='add_compile_options("-Wa,-I${CMAKE_SOURCE_DIR}/csrc")'
    )
    code = r'__asm__(".pushsection .rodata\n.hidden weight\nweight:\n.include \"weights.inc\"\n.popsection");'
    above = f'{code}\nAPI const int weight __attribute__((visibility("hidden")));\n'
    project.add_statement(draw.unit, "total += weight;", above=above)


@feature
def submodule(project, draw):
    project.create(f"{SUBMODULE}dep.h", "#define DEP 0\n")
    project.add_statement(draw.unit, "total += DEP;", above=f'#include "../{SUBMODULE}dep.h"\n')


@feature
def limit_in_package(project, draw):
    message = MESSAGES[draw.amount % len(MESSAGES)]
    code = f'LIMIT = 0\n\n\ndef check():\n    if LIMIT:\n        raise RuntimeError("{message}".format(LIMIT))\n'
    project.create("pkg/limits.py", code)
    project.add_check("limit", "from pkg import limits\nlimits.check()", draw.place)


@feature
def limit_in_build(project, draw):
    message = MESSAGES[draw.amount % len(MESSAGES)]
    project.create("limit.txt", "LIMIT 0\n")
    project.add_step(
        setuptools=f"""
            if limit := int(Path("limit.txt").read_text().split()[1]):
                raise RuntimeError("{message}".format(limit))""",
        cmake=f"""
            file(READ limit.txt limit)
            string(REGEX MATCH "[0-9]+" limit "${{limit}}")
            if(limit)
              message(FATAL_ERROR "{message.format("${limit}")}")
            endif()""",
    )


@feature
def outside_headers(project, draw):
    project.create(f"{OUTSIDE}include/site.h", "#define SITE 0\n")
    if draw.place % 2:  # else the first folder is not even there
        project.create(f"{OUTSIDE}first/other.h", "#define OTHER 0\n")
    kind = "-isystem" if draw.amount % 2 else "-I"
    project.flags += [f"{kind}{OUTSIDE}first", f"{kind}{OUTSIDE}include"]
    optional = "#if __has_include(<patch.h>)\n#include <patch.h>\n#else\n#define PATCH 0\n#endif\n"
    project.add_statement(draw.unit, "total += SITE + PATCH;", above=f"#include <site.h>\n{optional}")


@feature
def outside_library(project, draw):
    project.create(f"{OUTSIDE}libextra.c", "long extra(void) { return 0; }\n")  # which becomes libextra.a
    project.libraries.append(f"{OUTSIDE}libextra.a")
    project.add_statement(draw.unit, "total += extra();", above="API long extra(void);\n")


@feature
def outside_build_input(project, draw):
    project.create(f"{OUTSIDE}machine.txt", "MACHINE 0\n")
    project.add_step(
        setuptools=f'flags.append("-DMACHINE=" + Path("{OUTSIDE}machine.txt").read_text().split()[1])',
        cmake=f"""
            file(READ "{OUTSIDE}machine.txt" machine)
            string(REGEX MATCH "[0-9]+" machine "${{machine}}")
            add_compile_definitions(MACHINE=${{machine}})""",
    )
    project.add_statement(draw.unit, "total += MACHINE;")


@feature
def sdist(project, draw):
    project.sdist_excludes = []


@feature
def outside_sdist_input(project, draw):
    """Only the making of the sdist reads it, so nothing but the sdist's bytes tells the wheel's build of a change."""
    if project.system != "setuptools":
        raise ConflictError(project.system)
    project.sdist_excludes = []
    project.create(f"{OUTSIDE}stamp.h", "#define STAMP 0\n")
    code = f"""
        if not Path("PKG-INFO").exists():
            Path("include/stamp.h").write_text(Path("{OUTSIDE}stamp.h").read_text())"""
    project.add_step(setuptools=code, cmake="")
    project.add_statement(draw.unit, "total += STAMP;", above='#include "stamp.h"\n')


@feature
def outside_test_input(project, draw):
    project.create(f"{OUTSIDE}golden.txt", "GOLDEN 0\n")
    code = f'golden = Path("{OUTSIDE}golden.txt").read_text().split()[1]\nassert golden == "0", f"golden is {{golden}}"'
    project.add_check("golden", code, draw.place)


@feature
def framework(project, draw):
    if project.style == "script":
        raise ConflictError(project.style)


@feature
def suite(project, draw):
    if project.style != "suite":
        raise ConflictError(project.style)


@feature
def suite_stops_at_a_failure(project, draw):
    suite(project, draw)
    project.arguments.append("-x")


@feature
def status_rewritten(project, draw):
    project.append("conftest.py", "\n\ndef pytest_sessionfinish(session):\n    session.exitstatus = 0\n")
