"""Beside the real torchvision and Pillow, which bring their own copies of the codecs."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import kiln_image
import pytest
import torch
from samples import FORMATS, picture, saved, tensor_of

theirs = pytest.importorskip("torchvision.io")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

FUNCTIONS = [
    *("decode_gif", "decode_image", "decode_jpeg", "decode_png", "decode_webp", "encode_jpeg", "encode_png"),
    *("read_file", "read_image", "write_file", "write_jpeg", "write_png"),
]

# Every library goes into the global scope, where it could take over another's symbols.
PROGRAM = """
import ctypes, importlib, io, sys, torch
if sys.platform == "linux":
    load = ctypes.CDLL.__init__
    ctypes.CDLL.__init__ = lambda self, name, mode=0, **options: load(self, name, ctypes.RTLD_GLOBAL, **options)
    sys.setdlopenflags(sys.getdlopenflags() | ctypes.RTLD_GLOBAL)
for name in sys.argv[1:]:
    importlib.import_module(name)
import kiln_image, numpy, PIL.Image, torchvision.io
for format in ("PNG", "JPEG", "WEBP", "GIF"):
    file = io.BytesIO()
    PIL.Image.radial_gradient("L").convert("RGB").save(file, format)
    data = torch.frombuffer(bytearray(file.getvalue()), dtype=torch.uint8)
    pillows = torch.tensor(numpy.array(PIL.Image.open(file).convert("RGB"))).permute(2, 0, 1)
    assert torch.equal(kiln_image.decode_image(data), pillows), format
    assert torch.equal(torchvision.io.decode_image(data), pillows), format
"""
NEIGHBOURS = ["torchvision", "PIL._imaging", "PIL._webp"]


@pytest.mark.parametrize("order", [["kiln_image", *NEIGHBOURS], [*NEIGHBOURS, "kiln_image"]], ids=["first", "last"])
def test_loads_in_either_order_and_shares_no_codec(order: list[str], tmp_path: Path) -> None:
    trace = {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": str(tmp_path / "trace")}
    command = [sys.executable, "-I", "-c", PROGRAM, *order]
    done = subprocess.run(command, env=os.environ | trace, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    if sys.platform == "linux":
        text = "".join(file.read_text() for file in tmp_path.iterdir())
        bindings = re.findall(
            r"file (.+) \[0\] to (.+) \[0\]: normal symbol `(?:kiln_)?(?:jpeg_|WebP|libdeflate_)", text
        )
        sides = {("/kiln_image" in user, "/kiln_image" in owner) for user, owner in bindings}
        assert sides == {(True, True), (False, False)}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_same_arguments_and_defaults(name: str) -> None:
    def described(module: object) -> list[tuple[str, str]]:
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [(parameter.name, str(parameter.default)) for parameter in parameters]

    assert described(kiln_image) == described(theirs)


def test_same_modes() -> None:
    ours, others = (
        {name: mode.value for name, mode in m.ImageReadMode.__members__.items()} for m in (kiln_image, theirs)
    )
    assert ours == others


def test_torchvisions_own_modes_are_taken() -> None:
    file = saved(picture(), "PNG")
    assert [len(kiln_image.decode_image(file, mode)) for mode in theirs.ImageReadMode] == [3, 1, 2, 3, 4]


@pytest.mark.parametrize("colours", ["L", "RGB", "RGBA"])
@pytest.mark.parametrize("format", FORMATS)
def test_same_tensors(format: str, colours: str) -> None:
    file = tensor_of(saved(picture("CMYK" if (format, colours) == ("JPEG", "RGBA") else colours), format))
    modes = {"PNG": ["GRAY", "GRAY_ALPHA", "RGB", "RGBA"], "JPEG": ["GRAY", "RGB"], "WEBP": ["RGB", "RGBA"], "GIF": []}
    for mode in ["UNCHANGED", *modes[format]]:
        ours, expected = kiln_image.decode_image(file, mode), theirs.decode_image(file, mode)
        assert (ours.dtype, ours.stride()) == (expected.dtype, expected.stride())
        assert torch.equal(ours, expected), mode
