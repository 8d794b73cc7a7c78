"""Plays a CUDA case: holds the device code of each wheel against what plain nvcc makes for that Python."""

import io
import json
import re
import subprocess
import zipfile

from e2e.mutations import scoring
from e2e.mutations.kernels import PYTHONS
from e2e.mutations.kiln import CheckError
from elftools.elf.elffile import ELFFile
from repositories import Repository

_CUBIN = re.compile(rb"(?s)\x7fELF.{14}\xbe\0")  # for the machine EM_CUDA
_CODE_OR_DATA = re.compile(r"\.(?:text|nv\.constant\d+|nv\.global|nv\.shared)")
_GENERATED = "/build/engine/tmp/tmp00000000/kernel.cu"  # its path in every build, which an assertion's message holds


def play_kernel_case(case, kiln, folder):
    """The counters that the case adds to."""
    kiln.start_case(folder)
    (folder / "checkout").mkdir(parents=True)
    project, counters, truths = Repository(folder / "checkout"), {scoring.GREEN: "", scoring.CUDA: ""}, {}
    for changed in (False, True):
        if changed and case.change == "damaged stages":
            kiln.damage_stages()
        project.commit(case.files(changed))
        out = folder / ("second" if changed else "first")
        arguments, jobs = ("build", "--no-base", f"--out={out}"), str(case.jobs)
        if case.is_stopped and not changed:
            kiln.stop_amid_stages(*arguments, MAX_JOBS=jobs)
            counters |= {scoring.LEFT_TEXT: ""} if kiln.entries_with("text") else {}
            continue
        done = kiln.run(*arguments, MAX_JOBS=jobs)
        if done.returncode:
            return {scoring.GOOD_REFUSED: f"the {out.name} build fails: {done.stdout[-500:]}"}
        if not (truths and case.change in ("nothing", "damaged stages")):
            earlier, truths = (
                truths,
                {python: _compile_plainly(case, changed, python, kiln, folder) for python in PYTHONS},
            )
            if (len(set(truths.values())) > 1) != case.depends_on_python(changed) or truths == earlier:
                raise CheckError(f"the generator and plain nvcc disagree on what decides the {out.name} kernel")
        for python in PYTHONS:
            if code_of_wheel(out, python) != truths[python]:
                return {
                    scoring.FALSE_GREEN: f"the {out.name} wheel for {python} has other device code than plain nvcc's"
                }
        # Each Python runs cudafe++, and each architecture needs cicc and ptxas.
        compiled, once = _stages_compiled(out), len(PYTHONS) + 2 * len(case.architectures)
        reached = {
            scoring.DEPENDENT: case.depends_on_python(changed),
            scoring.SHARED: not changed and compiled == once,
            scoring.REUSED_STAGES: changed and compiled < once,
        }
        counters |= dict.fromkeys(filter(reached.get, reached), "")
    return counters


def _compile_plainly(case, changed, python, kiln, folder):
    """The oracle. It takes compilers and headers as conda-forge ships them, and none of wheelkiln's code."""
    nvcc, include = kiln.tool(f"nvcc{case.cuda}") / "bin" / "nvcc", kiln.tool(f"cpython{python}") / "include"
    command = [
        nvcc,
        *case.flags(changed),
        f"-I{include}/python{python}",
        *([f"-Xcompiler=-fmacro-prefix-map=kernel.cu={_GENERATED}"] if case.is_generated else []),
        "-fatbin",
        "kernel.cu",
        "-o",
        folder / "plain",
    ]
    variables = {"PATH": f"{kiln.tool('gcc')}/path:/usr/bin:/bin"}
    done = subprocess.run(command, cwd=folder / "checkout", env=variables, capture_output=True, text=True)
    if done.returncode or not (code := device_code((folder / "plain").read_bytes())):
        raise CheckError(f"plain nvcc made no device code:\n{done.stderr}")
    return code


def device_code(binary):
    """The instructions and data of each cubin in a file, without their names, which depend on the source's path."""
    cubins = (ELFFile(io.BytesIO(binary[found.start() :])) for found in _CUBIN.finditer(binary))
    return tuple(
        sorted(
            (cubin["e_flags"], kind[0], section.data())
            for cubin in cubins
            for section in cubin.iter_sections()
            if (kind := _CODE_OR_DATA.match(section.name))
        )
    )


def code_of_wheel(out, python):
    (path,) = out.glob(f"*-cp{python.replace('.', '')}-*.whl")
    with zipfile.ZipFile(path) as wheel:
        return device_code(b"".join(wheel.read(name) for name in wheel.namelist() if name.endswith(".so")))


def _stages_compiled(out):
    jobs = json.loads((out / "run.json").read_bytes())["jobs"]
    return sum(job["timing"]["objects"]["stages_compiled"] for job in jobs)
