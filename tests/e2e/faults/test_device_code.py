"""What two Pythons share of a .cu file that includes Python.h. nvcc is real, and torch is a double."""

import json
import sys

import pytest
from e2e.mutations.kernel_trial import code_of_wheel
from e2e.mutations.kernels import PYTHONS, KernelCase
from e2e.mutations.kiln import Kiln
from e2e.mutations.torch_double import serving_torch
from repositories import Repository

from wheelkiln.toolchain.files import remove_tree


@pytest.fixture
def kiln(cache, tmp_path):
    with serving_torch(tmp_path / "index") as index:
        kiln = Kiln([sys.executable, "-m", "wheelkiln"], cache, index)
        kiln.start_case(tmp_path)
        yield kiln
    for tool in [*cache.glob("tools/nvcc*"), *cache.glob("tools/cpython3.14*")]:
        remove_tree(tool)


def test_device_code_is_shared_unless_it_depends_on_python(kiln, tmp_path):
    project = Repository(tmp_path / "checkout")
    # The source's path, in a temporary folder, shows in an assertion's message and in an anonymous namespace's name.
    features, options = ("assert", "anonymous_namespace"), ("--threads", "2", "-Xptxas", "-v")
    project.commit(
        KernelCase(architectures=(80, 90), options=options, features=features, is_generated=True).files(False)
    )

    def build(name, *options):
        """Each build's job, with its log."""
        kiln.run("build", "--no-base", f"--out={tmp_path / name}", *options, MAX_JOBS="2", PYTHONPYCACHEPREFIX="")
        jobs = json.loads((tmp_path / name / "run.json").read_bytes())["jobs"]
        return [job | {"log": (tmp_path / name / job["log"]).read_text(encoding="utf-8")} for job in jobs]

    def stages(jobs):
        assert [job["conclusion"] for job in jobs] == ["success"] * len(jobs), jobs
        return [sum(job["timing"]["objects"][f"stages_{how}"] for job in jobs) for how in ("compiled", "reused")]

    # Each Python runs cudafe++. cicc and ptxas run once for each architecture.
    assert stages(build("first", "--python=3.10")) == [5, 0]
    assert stages(shared := build("shared", "--python=3.14")) == [1, 4]
    assert stages(fresh := build("fresh", "--python=3.14", "--no-cache")) == [5, 0]
    assert shared[0]["wheel_sha256"] == fresh[0]["wheel_sha256"]
    assert not kiln.entries_with("text")

    project.replace("kernel.cu", "total += 1;", "total += sizeof(struct _typeobject);")  # for the last architecture
    assert stages(dependent := build("dependent")) == [4, 6]
    assert code_of_wheel(tmp_path / "dependent", PYTHONS[0]) != code_of_wheel(tmp_path / "dependent", PYTHONS[1])
    assert all("anew: it names _typeobject" in job["log"] for job in dependent)

    project.write("tuning.h", "#define TUNING 0\n#if __CUDA_ARCH__ == 900\nint a = missing;\n#endif\n")
    (broken,) = build("broken", "--python=3.10")
    assert (broken["step"], broken["conclusion"]) == ("compile", "failure")
    assert 'tuning.h(3): error: identifier "missing" is undefined' in broken["log"]
    assert not kiln.entries_with("text")

    # A stopped build leaves the text of its passes. The next takes it, and need not run a preprocessor.
    (tmp_path / "checkout" / "tuning.h").unlink()
    project.replace("kernel.cu", "total += sizeof(struct _typeobject);", "total += 1;")
    kiln.start_case(tmp_path)
    kiln.stop_amid_stages("build", "--no-base", "--python=3.14")
    passes = kiln.entries_with("lookups")
    assert kiln.entries_with("text")
    assert sum(stages(resumed := build("resumed", "--python=3.14"))) == 5
    assert set() < passes <= kiln.entries_with("lookups")  # none was written again
    assert resumed[0]["wheel_sha256"] == fresh[0]["wheel_sha256"]
    assert not kiln.entries_with("text")
