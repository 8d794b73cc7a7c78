"""The audit, on small libraries from the real compiler."""

import json
import subprocess

import pytest
from wheels import assert_one, audit_errors, make_wheel

from wheelkiln.cli import main
from wheelkiln.errors import InputError
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.gcc import provide_gcc

STUB = 'extern "C" void* PyInit_ops() { return nullptr; }\n'
UNSTABLE = "namespace c10 { void warn(); } void unstable() { c10::warn(); }\n"


def calls(symbol):
    return f'extern "C" void {symbol}(); void call_{symbol}() {{ {symbol}(); }}\n'


def kernels(release):
    marker = f"Cuda compilation tools, release {release}, V{release}.1"
    return f'__attribute__((used, section(".nv_fatbin"))) static const char fatbin[] = "{marker}";\n'


STABLE = STUB + calls("torch_call_dispatcher")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """Compiles a shared library that names each of `needs`."""
    folder = tmp_path_factory.mktemp("libraries")
    compiler = provide_gcc(Cache.from_environment(), Log(folder / "log.txt")) / "path" / "g++"

    def link(source, name, *flags):
        command = [compiler, "-shared", "-fPIC", "-nostdlib", "-o", name, "-xc++", "-", "-xnone", *flags]
        subprocess.run(command, input=source.encode(), cwd=folder, check=True)
        return (folder / name).read_bytes()

    def make(source="", *, needs=(), rpath=None, version=None):
        (folder / "versions").write_text(f"{version or 'UNUSED'} {{ global: versioned; }};")
        for name in needs:
            link('extern "C" void versioned() {}', name, f"-Wl,-soname,{name}", "-Wl,--version-script=versions")
        flags = ["-Wl,--no-as-needed", *needs, *([f"-Wl,-rpath,{rpath}"] if rpath else [])]
        return link(source + (calls("versioned") if version else ""), "out.so", *flags)

    return make


@pytest.fixture
def errors(tmp_path):
    def audit(files, **options):
        return audit_errors(tmp_path, files if isinstance(files, dict) else {"pkg/ops.so": files}, **options)

    return audit


def test_a_sound_wheel_has_no_error(library, errors):
    files = {
        "pkg/ops.so": library(
            STABLE, needs=["libtorch_cpu.so", "libgomp.so.1", "libpng-0a1b2c3d.so.16"], rpath="$ORIGIN/../pkg.libs"
        ),
        "pkg.libs/libpng-0a1b2c3d.so.16": library(needs=["libc.so.6"], version="GLIBC_2.28"),
    }
    assert errors(files, stable_extensions=("pkg.ops",), extensions=("pkg/*.so",)) == []


def test_a_declared_extension_must_be_there_with_its_stub(library, errors):
    assert_one(errors(library(STABLE), extensions=("pkg.other",)), "extensions", "pkg.other")
    assert_one(errors(library(), extensions=("pkg.ops",)), "pyinit", "PyInit_ops")
    assert errors(library(), extensions=("pkg/ops.so",)) == []


def test_what_is_declared_stable_uses_no_unstable_symbol(library, errors):
    files, classic = library(STABLE + UNSTABLE), {"label": "cpu.torch2.10", "requires": "torch==2.10.*"}
    assert errors(files, **classic) == []
    assert_one(errors(files, stable_extensions=("pkg.ops",), **classic), "torch-abi", "c10::warn")
    assert [found.partition(":")[0] for found in errors(files)] == ["torch-abi", "torch-pin"]


@pytest.mark.parametrize(
    ("source", "label", "requires", "words"),
    [
        (UNSTABLE, "cpu", None, "requires no torch"),
        (UNSTABLE, "cpu", "torch", "unstable ABI"),
        (UNSTABLE, "cpu", "torch>=2.10,<2.12", "unstable ABI"),
        (UNSTABLE, "cpu", "torch==2.10.*; extra == 'x'", "requires no torch"),
        (UNSTABLE, "cpu.torch2.10", "torch==2.11.*", "is for torch 2.10"),
        (STABLE, "cpu.stable", "torch>=2.9", "needs torch 2.10"),
        (calls("torch_from_blob"), "cpu.stable", "torch>=2.10", "needs torch 2.11"),
    ],
)
def test_the_torch_requirement_must_fit_the_symbols(library, errors, source, label, requires, words):
    assert_one(errors(library(source), label=label, requires=requires), "torch-pin", words)


@pytest.mark.parametrize("requires", ["torch==2.10.1", "torch==2.10.0+cpu", "torch~=2.10.0", "Torch (>=2.10,<2.11)"])
def test_any_spelling_of_one_minor_version_is_a_pin(library, errors, requires):
    assert errors(library(UNSTABLE), label="cpu", requires=requires) == []


@pytest.mark.parametrize(
    ("name", "symbol", "python", "words"),
    [
        ("ops.so", "PyLong_FromLong", "py3-none", "calls CPython"),
        ("ops.cpython-310-x86_64-linux-gnu.so", "puts", "py3-none", "only Python 3.10"),
        ("ops.cpython-310-x86_64-linux-gnu.so", "puts", "cp311-cp311", "only Python 3.10"),
        ("ops.abi3.so", "PyCode_New", "cp310-abi3", "PyCode_New"),
        ("ops.abi3.so", "PyType_GetName", "cp310-abi3", "PyType_GetName"),
        ("ops.abi3.so", "PyType_GetName", "cp311-abi3", None),
        ("ops.cpython-310-x86_64-linux-gnu.so", "PyCode_New", "cp310-cp310", None),
    ],
)
def test_the_python_tag_must_fit_the_binaries(library, errors, name, symbol, python, words):
    found = errors({f"pkg/{name}": library(calls(symbol))}, tag=f"{python}-manylinux_2_28_x86_64")
    if words:
        assert_one(found, "python-abi", words)
    else:
        assert found == []


def test_every_needed_library_must_be_found(library, errors):
    assert_one(errors(library(needs=["libjpeg.so.8"])), "dependencies", "libjpeg.so.8")
    assert_one(errors(library(needs=["libpython3.10.so.1.0"])), "dependencies", "libpython")
    assert_one(errors(library(needs=["libgomp-0a1b2c3d.so.1"])), "dependencies", "libgomp-0a1b2c3d")
    unreachable = {"pkg/ops.so": library(needs=["libx.so"], rpath="$ORIGIN"), "pkg.libs/libx.so": library()}
    assert_one(errors(unreachable), "dependencies", "no search path")


@pytest.mark.parametrize(
    ("rpath", "words"),
    [("/opt/conda/lib", "/opt/conda/lib"), ("$ORIGIN:", "current folder"), ("$ORIGIN/ops.so", "file")],
)
def test_search_paths_are_folders_of_the_wheel(library, errors, rpath, words):
    assert_one(errors(library(rpath=rpath)), "rpath", words)


@pytest.mark.parametrize(
    "name", ["libtorch_cpu.so", "libcuda-0a1b2c3d.so.1", "ld-linux-aarch64.514b5772.so.1", "libgomp-0a1b2c3d.so.1"]
)
def test_torch_the_driver_and_what_torch_brings_are_not_bundled(library, errors, name):
    assert_one(errors({f"pkg.libs/{name}": library()}), "bundled", name)


def test_gpu_code_must_be_the_backends_own(library, errors):
    assert errors(library(kernels("12.8"), needs=["libcudart.so.12"]), label="cu128.stable") == []
    assert errors(library(), label="xpu.stable") == []
    assert_one(errors(library(), label="cu128.stable"), "backend", "holds no cuda code")
    assert_one(errors(library(kernels("12.6")), label="cu128.stable"), "backend", "from CUDA 12.6")
    assert_one(errors(library(needs=["libcudart.so.13"]), label="cu128.stable"), "backend", "libcudart.so.13")
    assert_one(errors(library(kernels("12.8"))), "backend", "holds CUDA kernels")
    assert_one(errors(library(needs=["libtorch_cuda.so"])), "backend", "libtorch_cuda.so")


@pytest.mark.parametrize(("needs", "version"), [("libc.so.6", "GLIBC_2.29"), ("libstdc++.so.6", "GLIBCXX_3.4.26")])
def test_symbol_versions_stay_within_the_tag(library, errors, needs, version):
    files = library(needs=[needs], version=version)
    assert_one(errors(files), "glibc", version)
    assert errors(files, tag="py3-none-manylinux_2_34_x86_64") == []


def test_the_platform_tag_must_fit_the_machine(library, errors):
    assert_one(errors(library(), tag="py3-none-manylinux_2_28_aarch64"), "tags", "cannot run there")


def test_a_truncated_library_is_refused(library, errors):
    with pytest.raises(InputError, match=r"pkg/ops\.so is truncated"):
        errors(library(STABLE)[:2000])


def test_the_command_follows_the_contract(library, tmp_path, capsys):
    wheel = make_wheel(tmp_path, {"pkg/ops.so": library(STABLE, rpath="/build")}, requires="torch>=2.10")

    assert main(["audit", str(wheel), "--format", "json"]) == 1

    (report,) = json.loads(capsys.readouterr().out)["wheels"]
    assert report["libraries"] == [{"path": "pkg/ops.so", "torch_abi": "stable", "min_torch": "2.10"}]
    assert [(finding["check"], finding["severity"]) for finding in report["findings"]] == [("rpath", "error")]
    assert main(["audit", str(wheel)]) == 1
    assert "error [rpath] pkg/ops.so searches /build" in capsys.readouterr().out
