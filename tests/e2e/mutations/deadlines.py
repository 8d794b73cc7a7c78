"""Runs of a good change that the deadline stops, attempt after attempt, with the gate that each must get.

Each compiler call passes a turnstile. The call that it refuses waits for ever, and moves wheelkiln's clock to the
deadline, so no case depends on the machine's speed.
"""

import time
from dataclasses import dataclass

from e2e.mutations.catalog import Mutation
from e2e.mutations.project import OUTSIDE

_SECONDS = 3000  # under every other time limit
_TURNSTILE = f"""\
case " $* " in *" -c "*) ;; *) exec "$@";; esac
state={OUTSIDE}..
echo >> "$state/calls"
[ "$(wc -l < "$state/calls")" -gt "$(cat "$state/allowed")" ] || exec "$@"
[ ! -e "$state/broken.c" ] || "$1" -c "$state/broken.c"
touch "$state/late"
exec sleep 3600
"""
_CLOCK = """
import os, time
for name in ("time", "monotonic"):
    setattr(time, name, lambda real=getattr(time, name): real() + {seconds} * os.path.exists({late!r}))
"""


@dataclass(frozen=True)
class Stop:
    files: int  # of the project's four, that get through
    gate: str
    loses_objects: bool = False  # those of earlier attempts
    has_error: bool = False  # a compiler's, as from a file beside the one that is stopped


STOPS = {
    "resumed": (Stop(1, "rerun"), Stop(3, "rerun"), Stop(99, "pass")),
    "stuck": (Stop(2, "rerun"), Stop(2, "fail")),
    "objects_lost": (Stop(1, "rerun"), Stop(2, "fail", loses_objects=True)),
    "nothing_compiled": (Stop(0, "fail"),),
    "compile_error": (Stop(2, "fail", has_error=True),),
}


def _add_turnstile(project, draw):
    project.create("turnstile.sh", _TURNSTILE)
    project.add_step(
        setuptools="""
            import os, tempfile
            for name in ("CC", "CXX"):
                script = Path(tempfile.mkdtemp(), "compiler")
                script.write_text(f'#!/bin/sh\\nexec sh {Path.cwd()}/turnstile.sh {os.environ[name]} "$@"')
                script.chmod(0o755)
                os.environ[name] = str(script)""",
        # Ninja holds back what a stalled call printed. The console pool shows it, as for a file that has ended.
        cmake="""
            set(CMAKE_JOB_POOL_COMPILE console)
            set(CMAKE_C_COMPILER_LAUNCHER sh ${CMAKE_SOURCE_DIR}/turnstile.sh)
            set(CMAKE_CXX_COMPILER_LAUNCHER sh ${CMAKE_SOURCE_DIR}/turnstile.sh)""",
    )


TURNSTILE = Mutation("turnstile", _add_turnstile)


def play_stops(stops, kiln, folder):
    """Yields, for each attempt, the gate that it must get, the one that `collect` gives, and whether it is released."""
    for name in ("outside", "site"):
        (folder / name).mkdir(exist_ok=True)
    (folder / "site" / "sitecustomize.py").write_text(_CLOCK.format(seconds=_SECONDS, late=str(folder / "late")))
    for number, stop in enumerate(stops, 1):
        if number == 1 or stop.loses_objects:
            kiln.start_case(folder)
        for name in ("calls", "late"):
            (folder / name).unlink(missing_ok=True)
        (folder / "allowed").write_text(str(stop.files))
        if stop.has_error:
            (folder / "broken.c").write_text("int broken = undeclared;\n")
        gate = kiln.attempt(number, deadline=int(time.time()) + _SECONDS, site=folder / "site")
        yield stop.gate, gate, kiln.releases(folder / "merged" / "run.json")
