"""What torch tells a project's build about the machine. Only the build's own copy of torch is changed."""

from collections.abc import Sequence
from pathlib import Path

from wheelkiln.toolchain.files import replace_text

_PRETEND = """

def _answer_the_project(real, answer):
    import functools, sys

    @functools.wraps(real)
    def ask(*arguments, **options):
        caller = sys._getframe(1).f_globals.get("__name__", "")
        return real(*arguments, **options) if caller.partition(".")[0] == "torch" else answer

    return ask


is_available = _answer_the_project(is_available, True)
device_count = _answer_the_project(device_count, 1)
current_device = _answer_the_project(current_device, 0)
get_device_capability = _answer_the_project(get_device_capability, {capability!r})
get_device_properties = _answer_the_project(
    get_device_properties, type("Device", (), dict(zip(("major", "minor"), {capability!r}), name="none"))
)
"""


def name_cuda_version(torch: Path, cuda: str | None) -> None:
    """Make a stand-in name the cell's CUDA, or none: projects choose by it, and torch compares it with nvcc's."""
    _append(torch / "version.py", f"\ncuda = {cuda!r}\n")


def pretend_there_is_a_gpu(torch: Path, architectures: Sequence[str]) -> None:
    major, _, minor = architectures[0].partition(".")
    capability = (int(major), int(minor[0])) if major.isdigit() and minor[:1].isdigit() else (8, 0)
    _append(torch / "cuda" / "__init__.py", _PRETEND.format(capability=capability))


def _append(file: Path, text: str) -> None:
    replace_text(file, file.read_text(encoding="utf-8") + text)
