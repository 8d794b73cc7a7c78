import pytest

from wheelkiln.errors import InputError
from wheelkiln.matrix.config import load_config
from wheelkiln.matrix.plan import make_plan
from wheelkiln.matrix.selection import Selection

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


@pytest.mark.parametrize(
    ("as_typed", "clean"),
    [
        ('OS = "Windows"\nos = "Windows"\nTorch-ABI = " Stable"', 'os = "windows"\ntorch-abi = "stable"'),
        ("[[Exclude]]\nMatch = { Python = 3.10, torch = 2.10 }", 'exclude.match = { python = "3.10", torch = "2.10" }'),
        ('[Profile.PR]\nBackend = "cuda12.8"', 'backend = "cu128"'),
        ("[compatibility.2.10]\npython = 3.9", '[compatibility."2.10"]\npython = ["3.9"]'),
        ("smoke = 'tests\\smoke.py'\nSource = 'a\\b'", 'smoke = "tests/smoke.py"\nsource = "a/b"'),
        (
            'gpu-architectures = [8.0, "8.0", "9.0A+ptx", "GFX90A", "8.6;8.9 8.0"]',
            'gpu-architectures = ["8.0", "9.0a+PTX", "gfx90a", "8.6", "8.9"]',
        ),
        ("environment = { V = 3.10, v = 2.10 }", 'environment = { V = "3.10", v = "2.10" }'),
    ],
)
def test_every_part_of_a_config_is_read_as_people_type_it(tmp_path, as_typed, clean):
    def plan_of(text):
        file = write(tmp_path / "kiln.toml", f"python = [3.9, 3.10, 3.12]\ntorch = 2.10\n{text}")
        plan = make_plan(Selection(project=tmp_path, config=file, profile="Pr" if "PR" in text else None))
        return plan.cells, plan.builds, plan.dropped, plan.config.source

    assert plan_of(as_typed) == plan_of(clean) != plan_of("")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            "python = [3.1, 3.11]",
            'python: the number 3.1 may be 3.10 without its zero; put the version in quotes: "3.10"',
        ),
        ("exclude.match.torch = 2.1", "exclude[0].match.torch: the number 2.1 may be 2.10"),
        ('os = "linux"\nOS = "windows"', "OS: is given twice with different values"),
        ('os = "linux"\nos = "windows"', """'os = "windows"'; give each key once"""),
        ('override.match.backend = "cu182"', "override[0].match.backend: unknown backend cu182"),
        ('exclude.match.python = "3.1"', "exclude[0].match.python: unknown python 3.1"),
        ('profile.pr.exclude.match.torch = "2.1"', "profile.pr.exclude[0].match.torch: unknown torch version 2.1"),
        ('profile.unused.torch = "2.99"', "profile.unused.torch: unknown torch version 2.99"),
        ('torch = "2.10"\n[[tool.wheelkiln.override]]', "torch: stands beside [tool.wheelkiln]"),
        ('torch = "2.10"\n[tool.other]', "tool: unknown key"),
        ('python = "3.12"', "kiln.toml"),
        ("os = linux\n", "'os = linux'; put text in straight quotes"),
        ("optional = True", "write true and false in lower case"),
        ('smoke = "tests\\smoke.py"', "write a path with /"),
        ('smoke = "tests\\test.py"', "smoke: 'tests\\test.py' is not a path"),
        ("smoke-timeout = 1.5", "smoke-timeout: must be a whole number, not 1.5"),
        ('compatibility."2.10".pypi-backend = ["cpu", "cu128"]', "pypi-backend: lists several backends"),
        ('os = "linux"'.encode("utf-16-le").decode(), "UTF-16 without a byte-order mark"),
        pytest.param("smoke-timeout = " + "9" * 5000, "is not valid TOML", id="digits"),
        pytest.param("#" * 2**20 + "\n", "larger than 1 MiB", id="large"),
        pytest.param('[[exclude]]\nmatch.os = "linux"\n' * 201, "exclude: has more than 200 entries", id="excludes"),
        pytest.param(
            f"python = {[f'3.{minor}' for minor in range(100)]}\ntorch = {[f'2.{minor}' for minor in range(9, 16)]}\n"
            "backend = ['cpu', 'cu126', 'cu128', 'xpu']\nos = ['linux', 'windows']",
            "span 5600 cells (100 python x 7 torch x 4 backend x 2 os), and the limit is 5000",
            id="cells",
        ),
    ],
)
def test_what_is_ambiguous_or_too_much_is_refused_with_the_cause(tmp_path, config, message):
    with pytest.raises(InputError) as refusal:
        make_plan(Selection(project=tmp_path, config=write(tmp_path / "kiln.toml", config)))
    assert message in str(refusal.value)


def test_the_option_comes_before_the_matrix_file_and_that_before_pyproject(tmp_path):
    assert load_config(tmp_path).axes == {}
    write(tmp_path / "wheelkiln.toml", 'torch = "2.12"\n')
    assert load_config(tmp_path).axes == {"torch": ("2.12",)}
    (tmp_path / "wheelkiln.toml").unlink()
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


def test_a_source_that_is_a_loop_of_links_is_left_for_the_build_to_refuse(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "wheelkiln.toml").write_text('source = "loop"')
    assert not load_config(tmp_path).source.is_dir()


def test_the_table_in_pyproject_is_found_in_any_case_and_no_part_of_it_is_passed_over(tmp_path):
    write(tmp_path / "pyproject.toml", '[Tool.WheelKiln]\ntorch = "2.10"\n')
    assert load_config(tmp_path).axes == {"torch": ("2.10",)}

    write(tmp_path / "wheelkiln.toml", 'torch = "2.11"')
    with pytest.raises(InputError, match="are both configs"):
        load_config(tmp_path)

    write(tmp_path / "pyproject.toml", '[tool.wheelkiln]\ntorch = "2.10"\n[[exclude]]\nmatch.os = "linux"')
    with pytest.raises(InputError, match=r"make it tool\.wheelkiln\.exclude"):
        load_config(tmp_path)


def test_a_config_that_is_a_dangling_link_is_not_taken_for_none(tmp_path):
    (tmp_path / "wheelkiln.toml").symlink_to("gone.toml")
    with pytest.raises(InputError, match="cannot read"):
        load_config(tmp_path)


def settings_of(tmp_path, text):
    file = write(tmp_path / "kiln.toml", f"python = 3.12\ntorch = 2.10\n{text}")
    (settings,) = make_plan(Selection(project=tmp_path, config=file)).cells.values()
    return settings


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ('tests = "my tests"', ("my tests",)),
        ('tests = ["-k", "a or b", "-p", "x", "-p", "y"]', ("-k", "a or b", "-p", "x", "-p", "y")),
        ('tests = ["a"]\n[[override]]\nmatch.python = "3.12"\ntests = []', ()),
    ],
)
def test_pytests_arguments_are_kept_as_they_are(tmp_path, text, arguments):
    assert settings_of(tmp_path, text).tests == arguments


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ('smoke = "pytest test"', 'tests = ["test"]'),
        ("smoke = \"python -m pytest test -k 'a or b'\"", 'tests = ["test", "-k", "a or b"]'),
        ('smoke = "python smoke.py"', "give its path alone"),
        ('tests = ["pytest", "test"]', 'tests = ["test"]'),
        ('tests = "test -k nms"', 'tests = ["test", "-k", "nms"]'),
    ],
)
def test_a_command_line_is_refused_with_the_form_to_write(tmp_path, text, remedy):
    with pytest.raises(InputError) as refusal:
        settings_of(tmp_path, text)
    assert str(refusal.value).endswith(remedy)
