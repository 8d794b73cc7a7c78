from dataclasses import replace
from pathlib import PurePosixPath

import pytest
from wheels import make_wheel

from wheelkiln.matrix.platforms import BinaryFormat
from wheelkiln.matrix.settings import BuildSettings
from wheelkiln.pipeline.smoke.contents import contents_to_try
from wheelkiln.wheel.archive import read_wheel
from wheelkiln.wheel.binary import Binary

LIBRARIES = {"ns/ops/_C.so": "PyInit__C", "ns/ops/libops4.so": "PyInit_ops", "pkg.libs/libz.so": "deflate"}


@pytest.fixture
def wheel(tmp_path):
    files = ["ns/ops/__init__.py", "ns/ops/inner/__init__.py", "other.py", "tests/__init__.py"]
    facts = {
        "format": BinaryFormat.ELF,
        "machine": "x86_64",
        "is_library": True,
        "imports": frozenset({"PyModule_Create2"}),
    }
    binaries = (
        Binary(path=PurePosixPath(path), exports=frozenset({name}), **facts) for path, name in LIBRARIES.items()
    )
    return replace(read_wheel(make_wheel(tmp_path, dict.fromkeys(files, ""))), binaries=tuple(binaries))


@pytest.mark.parametrize(
    ("has_script", "declared", "imports", "libraries"),
    [
        (False, (), ["ns.ops", "other"], ["_C.so", "libops4.so"]),
        (False, ("ns.ops._C",), ["ns.ops", "other"], ["_C.so", "libops4.so"]),
        (True, (), ["ns.ops"], ["_C.so", "libops4.so"]),
        (True, ("ns.ops._C",), ["ns.ops"], ["_C.so"]),
    ],
)
def test_what_is_imported_and_loaded(wheel, has_script, declared, imports, libraries):
    contents = contents_to_try(wheel, BuildSettings(engine="local", extensions=declared), has_script=has_script)
    assert (contents.imports, [binary.path.name for binary in contents.libraries]) == (imports, libraries)
    assert contents.modules == {PurePosixPath("ns/ops/_C.so"): "ns.ops._C"}
    assert contents.packages == ["ns.ops", "other", "pkg"]
