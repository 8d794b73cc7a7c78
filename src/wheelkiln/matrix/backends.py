"""A backend is a family, such as CUDA, and a version. Each family is an entry in backends.toml."""

import tomllib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Family:
    title: str | None = None  # in messages about its kernels
    prefix: str | None = None  # of its backends' names, which a version follows
    version_pattern: str = ""  # of that version
    device: str | None = None  # torch's name for its devices
    architectures_variable: str | None = None  # tells torch what to compile `.cu` files for, where it compiles them
    architecture_pattern: str | None = None  # of the values in that variable
    image: str | None = None  # the vendor's, for cibuildwheel


FAMILIES = {
    name: Family(**{key.replace("-", "_"): value for key, value in table.items()})
    for name, table in tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")).items()
}


class Backend(str):
    """A backend's name, such as `cu128`, which knows its facts."""

    __slots__ = ()

    @property
    def family(self) -> str:
        """cpu, cuda, rocm or xpu."""
        prefixed = (name for name, family in FAMILIES.items() if family.prefix and self.startswith(family.prefix))
        return next(prefixed, self.rstrip("0123456789."))

    @property
    def facts(self) -> Family:
        return FAMILIES.get(self.family, Family())  # a wheel's label may name any

    @property
    def version(self) -> str:
        """12.8 for cu128, 7.1 for rocm7.1, and nothing for cpu."""
        number = self.removeprefix(self.facts.prefix or self)
        return number if "." in number or not number else f"{number[:-1]}.{number[-1]}"

    @property
    def cuda(self) -> str | None:
        """The version of its CUDA toolkit, if it has one."""
        return self.version if self.family == "cuda" else None
