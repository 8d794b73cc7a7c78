"""What a project's packaging files declare."""

import configparser
import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from wheelkiln.errors import InputError
from wheelkiln.fields import Fields, read_text, read_toml
from wheelkiln.project.setup_script import SetupScript
from wheelkiln.wheel.requirements import parse_requirements

_PURE_BACKENDS = ("setuptools", "hatchling", "flit_core", "poetry", "pdm", "uv_build")


class Declarations:
    """Reads pyproject.toml, setup.py and setup.cfg, in that order of precedence."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        pyproject = folder / "pyproject.toml"
        self._pyproject = read_toml(pyproject) if pyproject.is_file() else Fields({}, source="")
        self._tool = self._pyproject.table("tool")
        self._backend = self._pyproject.table("build-system").get("build-backend", str) or "setuptools"
        self._setup_cfg = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes="#")
        if (folder / "setup.cfg").is_file():
            with contextlib.suppress(configparser.Error):  # the build will say what is wrong with it
                self._setup_cfg.read_string(read_text(folder / "setup.cfg"))
        self.script = SetupScript(folder)

    @property
    def compiles(self) -> bool:
        """Whether building a wheel runs a compiler. Sources that torch compiles at run time do not count."""
        return (
            not self._backend.startswith(_PURE_BACKENDS)
            or "ext-modules" in self._tool.table("setuptools")
            or "build" in self._tool.table("poetry")
            or bool(re.search(r"ext_modules|cmdclass|distclass|skbuild|(?i:cmake)", self.script.text))
            or any((self._folder / name).is_file() for name in ("CMakeLists.txt", "hatch_build.py", "pdm_build.py"))
        )

    @property
    def requires_python(self) -> SpecifierSet:
        text = (
            self._pyproject.table("project").get("requires-python", str)
            or self.script.argument("python_requires")
            or self._setup_cfg.get("options", "python_requires", fallback="")
        )
        try:
            return SpecifierSet(text if isinstance(text, str) else "")
        except InvalidSpecifier:
            raise InputError(
                f"{self._folder}: the project requires Python {text!r}, which is no specifier such as '>=3.10'"
            ) from None

    @property
    def name(self) -> str:
        in_cfg = self._setup_cfg.get("metadata", "name", fallback="")
        return str(self._pyproject.table("project").get("name", str) or self.script.argument("name") or in_cfg)

    @property
    def requires_torch(self) -> list[SpecifierSet]:
        """The bounds on torch at run time. Several are alternatives, under different markers."""
        return _torch_bounds(self.requirements)

    @property
    def requirements(self) -> list[Requirement]:
        in_script = self.script.argument("install_requires")
        stated = [
            *self._pyproject.table("project").strings("dependencies"),
            *(in_script if isinstance(in_script, list) else str(in_script or "").splitlines()),
            *_cfg_list(self._setup_cfg.get("options", "install_requires", fallback="")),
        ]
        listed = self._tool.table("setuptools").table("dynamic").table("dependencies").strings("file")
        for name in (*listed, *(["requirements.txt"] if "requirements.txt" in self.script.text else [])):
            if (self._folder / name).is_file():
                stated += [line.partition(" #")[0] for line in read_text(self._folder / name).splitlines()]
        return _parsed(stated)

    @property
    def test_requirements(self) -> list[Requirement]:
        """What the first extra or dependency group that is named for tests lists outright."""
        in_script = self.script.argument("extras_require")
        for name in ("test", "tests", "testing"):
            listed = in_script.get(name) if isinstance(in_script, dict) else None
            if stated := (
                self._pyproject.table("dependency-groups").get(name, list)
                or self._pyproject.table("project").table("optional-dependencies").get(name, list)
                or (listed if isinstance(listed, list) else None)
                or _cfg_list(self._setup_cfg.get("options.extras_require", name, fallback=""))
            ):
                return _parsed(stated)
        return []

    @property
    def builds_with_torch(self) -> list[SpecifierSet]:
        return _torch_bounds(_parsed(self._pyproject.table("build-system").strings("requires")))

    @property
    def uses_cmake_alone(self) -> bool:
        return self._backend.startswith("scikit_build_core") and not self.script.text

    @property
    def python_tag(self) -> str | None:
        """The tag that the project gives its wheels in place of one Python's, such as py3 or cp310."""
        returned = r"(py3\d*)', 'none'"  # by the project's own bdist_wheel
        in_script = re.search(returned, self.script.text) or re.search(
            r"py[_-]limited[_-]api\W+(cp3\d+)", self.script.text
        )
        return (
            self._tool.table("scikit-build").table("wheel").get("py-api", str)
            or self._tool.table("distutils").table("bdist_wheel").get("py-limited-api", str)
            or (in_script and in_script[1])
            or self._setup_cfg.get("bdist_wheel", "py_limited_api", fallback=None)
        )

    @property
    def packages_every_folder(self) -> bool:
        """Whether setuptools takes any folder beside pyproject.toml for a package, and refuses to find two."""
        listed = any(key in self._tool.table("setuptools") for key in ("packages", "py-modules", "package-dir"))
        return (
            self._backend.startswith("setuptools")
            and "project" in self._pyproject
            and not listed
            and not re.search(r"\b(packages|py_modules|package_dir) ?=", self.script.text)
            and not self._setup_cfg.has_option("options", "packages")
            and not (self._folder / "src").is_dir()
        )


def _cfg_list(text: str) -> list[str]:
    """A list of setup.cfg, which has an item on each line, or one line with semicolons."""
    return text.splitlines() if "\n" in text else list(filter(None, text.split(";")))


def _parsed(texts: Iterable[object]) -> list[Requirement]:
    return list(parse_requirements(text.strip() for text in texts if isinstance(text, str)))


def _torch_bounds(requirements: Iterable[Requirement]) -> list[SpecifierSet]:
    return [each.specifier for each in requirements if canonicalize_name(each.name) == "torch" and each.specifier]
