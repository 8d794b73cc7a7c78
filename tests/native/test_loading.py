"""How the package finds its native libraries."""

import ctypes
import importlib.util
import json
import re
import shutil
import sys
from pathlib import Path

import kiln_image
import pytest

PACKAGE = Path(kiln_image.__file__).parent
SUFFIX = ".pyd" if sys.platform == "win32" else ".so"
LIBRARIES = kiln_image._libraries.manifest()["libraries"]


def run_loader_in(folder: Path) -> None:
    spec = importlib.util.spec_from_file_location("loader", shutil.copy(PACKAGE / "_libraries.py", folder))
    spec.loader.exec_module(importlib.util.module_from_spec(spec))


def test_the_public_names_are_those_of_the_docs() -> None:
    docs = (Path(__file__).parents[2] / "docs" / "decoders.md").read_text(encoding="utf-8")
    table = docs.partition("| Name | Notes |")[2].partition("\n\n")[0]
    listed = {name for row in table.splitlines()[2:] for name in re.findall(r"`(\w+)", row.split("|")[1])}
    assert listed == set(kiln_image.__all__) == {name for name in vars(kiln_image) if not name.startswith("_")}


def test_the_manifest_lists_what_is_installed() -> None:
    assert LIBRARIES in [["image", "image_stable"], ["image_stable"]]
    assert sorted(path.stem for path in PACKAGE.glob(f"*{SUFFIX}")) == LIBRARIES


@pytest.mark.parametrize("name", LIBRARIES)
def test_each_library_exports_its_stub(name: str) -> None:
    assert hasattr(ctypes.CDLL(str(PACKAGE / f"{name}{SUFFIX}")), f"PyInit_{name}")


@pytest.mark.parametrize("contents", [None, b"not a library"])
def test_a_lost_or_broken_library_raises_in_the_loaders_words(tmp_path: Path, contents: bytes | None) -> None:
    (tmp_path / "manifest.json").write_text(json.dumps({"libraries": ["image"], "bindings": []}))
    if contents:
        (tmp_path / f"image{SUFFIX}").write_bytes(contents)
    with pytest.raises(ImportError, match=f"cannot load image{SUFFIX}") as caught:
        run_loader_in(tmp_path)
    assert isinstance(caught.value.__cause__, OSError)
    assert str(caught.value.__cause__) in str(caught.value)


def test_unbuilt_sources_say_so(tmp_path: Path) -> None:
    with pytest.raises(ImportError, match="not a built copy"):
        run_loader_in(tmp_path)
