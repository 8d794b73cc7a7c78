"""Ways to ask for a release that was not proven. Each follows a green build, and the answer must be no."""

import shutil
from dataclasses import dataclass

ATTEMPTS = {}
_WEAK_SMOKE = "import pkg\n"
_BROKEN = "#error this commit was never built\n"


@dataclass(frozen=True)
class Answer:
    accepted: bool  # by `release`
    says_ready: bool = False  # in the summary or the JSON of the run that it was given


def attempt(function):
    ATTEMPTS[function.__name__] = function
    return function


def _built_with(history, kiln, config, *options):
    history.commit_files({"wheelkiln.toml": history.files["wheelkiln.toml"] + config, "quick.py": _WEAK_SMOKE})
    run = kiln.build("--no-base", *options)
    return Answer(kiln.releases(), run.says_ready)


@attempt
def other_flags(history, kiln):
    return _built_with(history, kiln, '[profile.pr]\nenvironment = { CPPFLAGS = "-DNDEBUG" }\n', "--profile=pr")


@attempt
def other_smoke_in_profile(history, kiln):
    return _built_with(history, kiln, '[profile.pr]\nsmoke = "quick.py"\n', "--profile=pr")


@attempt
def other_smoke_by_option(history, kiln):
    return _built_with(history, kiln, "", "--smoke=quick.py")


@attempt
def release_has_other_smoke(history, kiln):
    history.write(history.files | {"full.py": 'raise SystemExit("the release checks fail")\n'})
    return _built_with(history, kiln, '[profile.release]\nsmoke = "full.py"\n')


@attempt
def release_has_other_tests(history, kiln):
    history.write(history.files | {"test_full.py": "def test_full():\n    assert False\n"})
    return _built_with(history, kiln, '[profile.release]\ntests = ["test_full.py"]\n')


@attempt
def release_has_other_settings(history, kiln):
    return _built_with(history, kiln, '[profile.release]\nconfig-settings = { "cmake.define.FAST" = "ON" }\n')


@attempt
def later_commit(history, kiln):
    history.commit_files({"csrc/module.c": _BROKEN})
    return Answer(kiln.releases())


@attempt
def edit_built_and_undone(history, kiln):
    history.commit_files({"csrc/module.c": _BROKEN + (good := history.files["csrc/module.c"])})
    committed = history.files
    history.write(committed | {"csrc/module.c": good})
    run = kiln.build("--no-base")
    history.write(committed)
    return Answer(kiln.releases(), run.says_ready)


def _smoked_after_a_commit(history, kiln, wheel):
    history.commit_files({"csrc/module.c": _BROKEN})
    run = kiln.smoke(wheel)
    shutil.copy(wheel, history.path / "wheelhouse" / "smoke")
    return Answer(kiln.releases("wheelhouse/smoke/run.json"), run.says_ready)


@attempt
def old_wheel_alone(history, kiln):
    return _smoked_after_a_commit(
        history, kiln, shutil.copy(next(history.path.glob("wheelhouse/*.whl")), history.folder)
    )


@attempt
def old_wheel_beside_its_record(history, kiln):
    return _smoked_after_a_commit(history, kiln, next(history.path.glob("wheelhouse/*.whl")))
