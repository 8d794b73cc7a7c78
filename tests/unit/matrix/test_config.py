import pytest

from wheelkiln.matrix.config import load_config

CLEAN = {"python": ("3.10", "3.14t"), "torch": ("2.10",), "backend": ("cu128", "rocm7.1"), "os": ("linux",)}
AS_TYPED = (
    'python = [3.10, "3.10", "py3.14t"]\r\ntorch = 2.10\r\nbackend = ["CUDA12.8", "ROCm 7.1"]\r\nos = "Linux"\r\n'
)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_is_read_as_people_type_and_save_it(tmp_path, encoding):
    (tmp_path / "kiln.toml").write_bytes(AS_TYPED.encode(encoding))
    assert load_config(tmp_path, tmp_path / "kiln.toml").axes == CLEAN


def test_the_option_comes_before_the_matrix_file_and_that_before_pyproject(tmp_path):
    assert load_config(tmp_path).axes == {}
    write(tmp_path / "pyproject.toml", '[tool.wheelkiln]\ntorch = "2.9"\n')
    assert load_config(tmp_path).axes == {"torch": ("2.9",)}
    write(tmp_path / "matrix" / "matrix.toml", 'torch = "2.10"\n')
    assert load_config(tmp_path).axes == {"torch": ("2.10",)}
    assert load_config(tmp_path, write(tmp_path / "other.toml", 'torch = "2.11"\n')).axes == {"torch": ("2.11",)}


def test_a_subfolder_takes_only_the_config_that_names_it(tmp_path):
    file = write(tmp_path / "matrix" / "matrix.toml", 'source = "native"\ntorch = "2.10"\n')
    write(tmp_path / "native" / "pyproject.toml", "")
    write(tmp_path / "stranger" / "pyproject.toml", "")

    for config in (load_config(tmp_path / "native"), load_config(tmp_path / "native", file), load_config(tmp_path)):
        assert (config.root, config.source, config.axes) == (tmp_path, tmp_path / "native", {"torch": ("2.10",)})
    assert load_config(tmp_path / "stranger").axes == {}
