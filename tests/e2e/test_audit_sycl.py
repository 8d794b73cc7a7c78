"""The audit of SYCL kernels, in libraries laid out as icpx does. targets/check_sycl.py reads icpx's own."""

import struct

import pytest
from wheels import assert_one, audit_errors, calls, library_compiler, make_wheel

from wheelkiln.matrix.settings import Waiver
from wheelkiln.wheel.archive import read_wheel

BUNDLE = "__CLANG_OFFLOAD_BUNDLE__sycl-"
REGISTERS = calls("__sycl_register_lib")
# SPIR-V: a header, OpCapability Kernel, and OpSource with a version that looks like OpEntryPoint.
EMPTY = struct.pack("<5I2I3I", 0x07230203, 0x10000, 0, 2, 0, 2 << 16 | 17, 6, 3 << 16 | 3, 4, 15)
KERNEL = EMPTY + struct.pack("<3I4s", 4 << 16 | 15, 6, 1, b"k")
COMPRESSED = b"\x28\xb5\x2f\xfd" + bytes(12)


def section(name, data):
    return f'__attribute__((used, section("{name}"))) static const unsigned char code[] = {{{str(list(data))[1:-1]}}};'


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return library_compiler(tmp_path_factory.mktemp("libraries"))


@pytest.mark.parametrize(
    ("source", "targets"),
    [
        (REGISTERS + section(BUNDLE + "spir64", EMPTY + bytes(8) + KERNEL), {"spir64"}),
        (REGISTERS + section(BUNDLE + "spir64_gen", COMPRESSED), {"spir64_gen"}),
        (REGISTERS + section("OFFLOAD_DEVICE_CODE", COMPRESSED) + 'auto target = "spir64_gen";', {"spir64_gen"}),
        (REGISTERS + section(BUNDLE + "spir64", EMPTY + bytes(8) + EMPTY), None),
        (section(BUNDLE + "spir64", KERNEL), None),
        (REGISTERS, None),
    ],
    ids=["second module", "compressed", "unnamed", "empty", "not registered", "no image"],
)
def test_only_kernels_that_the_runtime_is_given_are_listed(library, tmp_path, source, targets):
    (binary,) = read_wheel(make_wheel(tmp_path, {"pkg/ops.so": library(source)})).binaries
    assert (binary.gpu_code and binary.gpu_code.architectures) == targets


def test_sycl_sources_must_become_kernels_in_an_xpu_wheel_alone(library, tmp_path):
    without = {"pkg/ops.so": library(needs=["libsycl.so.8"])}
    holding = {"pkg/ops.so": library(REGISTERS + section(BUNDLE + "spir64", KERNEL))}

    assert_one(audit_errors(tmp_path, without, label="xpu.stable", kernels={"xpu"}), "backend", "holds no kernel")
    assert audit_errors(tmp_path, without, label="xpu.stable", kernels={"cuda"}) == []
    assert audit_errors(tmp_path, holding, label="xpu.stable", kernels={"xpu"}, gpu_architectures=("gfx942",)) == []
    assert_one(audit_errors(tmp_path, holding, kernels={"xpu"}), "backend", "holds SYCL kernels")


@pytest.mark.parametrize("name", ["pkg.libs/libsvml-0a1b2c3d.so", "pkg/libintelocl.so"])
def test_no_waiver_lets_a_library_of_intels_compiler_in(library, tmp_path, name):
    waivers = (Waiver("bundled", "is a", "it is small"),)
    found = audit_errors(tmp_path, {name: library()}, label="xpu.stable", sycl=True, waivers=waivers)
    assert_one([each for each in found if each.startswith("bundled")], "bundled", "Intel's licence")
