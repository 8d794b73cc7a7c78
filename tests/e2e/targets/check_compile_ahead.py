"""Extensions that are compiled side by side give the wheel of those compiled in turn, with real torch, gcc and nvcc."""

import pytest
from e2e.builds import build
from repositories import Repository

SETUP = """\
from setuptools import Extension, setup
{imports}

def extension(name, *sources):
    macros = [("NUMBER", str(len(name)))]
    return {kind}(f"many.{{name}}", [*sources, "src/shared.cpp"], define_macros=macros, extra_compile_args=["-g"])

extensions = [extension("a", "src/a.cpp"), extension("bb", "src/b.cpp"), extension("cc", "src/c.cpp", {more})]
setup(name="many", version="1.0", packages=["many"], ext_modules=extensions, cmdclass={commands})
"""
TORCH = "from torch.utils.cpp_extension import BuildExtension, CUDAExtension"
FILES = {
    "wheelkiln.toml": 'python = "3.10"\ntorch = "2.10"\nbackend = "cu128"\ngpu-architectures = ["8.0"]\n'
    'smoke = "smoke.py"\n',
    "many/__init__.py": "",
    "src/shared.cpp": 'extern "C" int number() { return NUMBER; }\n',
    **{f"src/{name}.cpp": 'extern "C" const char* file() { return __FILE__; }\n' for name in "abc"},
    "smoke.py": """\
import ctypes, importlib.util
import torch

numbers = [ctypes.CDLL(importlib.util.find_spec(f"many.{name}").origin).number() for name in ("a", "bb", "cc")]
assert numbers == [1, 2, 2]
""",
}
KERNEL = """\
namespace { __global__ void fill(const char** out) { *out = __FILE__; } }
void launch(const char** out) { fill<<<1, 1>>>(out); }
"""
# The first file's compiler ends only once the second's has started. gcc runs `as` from the folder of -B.
ASSEMBLER = """\
#!/bin/sh
case "$*" in
  */b.o*) touch "$HOME/started";;
  */a.o*) while [ "$MAX_JOBS" != 1 ] && [ ! -e "$HOME/started" ]; do sleep 0.1; done; echo "assembled a.o" >&2;;
esac
exec "$(g++ -print-prog-name=as)" "$@"
"""


@pytest.mark.parametrize("way", ["ninja", "torch without ninja", "setuptools"])
def test_the_wheel_is_the_same(tmp_path, way):
    files = dict(FILES)
    if way == "setuptools":
        files["setup.py"] = SETUP.format(imports="", kind="Extension", more="", commands={})
        files["wheelkiln.toml"] = FILES["wheelkiln.toml"].replace("cu128", "cpu")
    else:
        commands = f'{{"build_ext": BuildExtension.with_options(use_ninja={way == "ninja"})}}'
        files["setup.py"] = SETUP.format(imports=TORCH, kind="CUDAExtension", more='"src/fill.cu"', commands=commands)
        files["src/fill.cu"] = KERNEL
    files["setup.py"] = 'import os\nos.environ["CPPFLAGS"] = f"-B{os.getcwd()}/tools"\n' + files["setup.py"]
    for name, text in (files | {"tools/as": ASSEMBLER}).items():
        (tmp_path / "many" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "many" / name).write_text(text)
    (tmp_path / "many/tools/as").chmod(0o755)
    with (tmp_path / "many/wheelkiln.toml").open("a") as config:
        config.write("build-timeout = 120\n")
    project = Repository(tmp_path / "many")
    project.commit()

    wheels = []
    for jobs in ("2", "1"):
        result = build(project, "--no-base", "--no-cache", variables={"MAX_JOBS": jobs})
        assert (result.status, len(result.jobs)) == (0, 1), result.logs
        log = (result.out / result.jobs[0]["log"]).read_text()
        assert "assembled a.o" in log
        assert "-ahead" not in log
        wheels += [wheel.read_bytes() for wheel in result.wheels]
    assert wheels[0] == wheels[1]
