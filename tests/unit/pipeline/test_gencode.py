import pytest

from wheelkiln.pipeline.engines.gencode import only_for

SM80, SM90 = "-gencode arch=compute_80,code=sm_80", "-gencode arch=compute_90,code=sm_90"
HOPPER, PTX = "-gencode=arch=compute_90a,code=sm_90a", "--generate-code=arch=compute_120,code=[compute_120,sm_120]"


@pytest.mark.parametrize(
    ("wanted", "given", "kept"),
    [
        ("90", f"-c a.cu {SM80} {SM90} {PTX} -DCODE=sm_80", f"-c a.cu {SM90} -DCODE=sm_80"),
        ("90 120", f"{SM80} {HOPPER} {PTX}", f"{HOPPER} {PTX}"),
        ("90", f'-gencode arch=compute_80,code=\\"sm_80,compute_80\\" {SM90}', SM90),
        ("80", f"{HOPPER} -c only_for_hopper.cu", None),
        ("86 90", f"{SM80} {SM90}", None),  # sm_80 serves the 8.6 that is wanted
        ("90", "--version", None),
    ],
)
def test_other_architectures_are_dropped_only_beside_all_the_wanted_ones(wanted, given, kept):
    assert only_for(wanted.split(), given.split()) == (kept or given).split()
