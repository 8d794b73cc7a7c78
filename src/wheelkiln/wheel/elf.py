"""Reads ELF files."""

from pathlib import Path, PurePosixPath

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection
from elftools.elf.sections import SymbolTableSection

from wheelkiln.wheel.binary import Binary, find_cuda_releases

ELF_MAGIC = b"\x7fELF"
_MACHINES = {
    "EM_X86_64": "x86_64",
    "EM_386": "i686",
    "EM_AARCH64": "aarch64",
    "EM_ARM": "armv7l",
    "EM_PPC64": "ppc64le",
    "EM_S390": "s390x",
    "EM_RISCV": "riscv64",
}


def read_elf(file: Path, path: PurePosixPath) -> Binary | None:
    """None for an ELF file that no loader would map, such as an object file or a GPU image."""
    with file.open("rb") as stream:
        elf = ELFFile(stream)
        if elf["e_type"] not in ("ET_DYN", "ET_EXEC") or elf["e_machine"] not in _MACHINES:
            return None
        tags = _dynamic_tags(elf)
        imports, exports = _symbols(elf)
        has_gpu_code = any(elf.has_section(name) for name in (".nv_fatbin", "__nv_relfatbin"))
        return Binary(
            path=path,
            os="linux",
            machine=_MACHINES[elf["e_machine"]],
            is_library=elf["e_type"] == "ET_DYN" and not elf.has_section(".interp"),
            soname=next(iter(tags["soname"]), None),
            needed=tuple(tags["needed"]),
            search_paths=tuple(
                entry for paths in tags["runpath"] or tags["rpath"] if paths for entry in paths.split(":")
            ),
            imports=imports,
            exports=exports,
            symbol_versions=_needed_versions(elf),
            has_gpu_code=has_gpu_code,
            cuda_releases=find_cuda_releases(file) if has_gpu_code else frozenset(),
        )


def _dynamic_tags(elf: ELFFile) -> dict[str, list[str]]:
    tags: dict[str, list[str]] = {"needed": [], "soname": [], "rpath": [], "runpath": []}
    for section in elf.iter_sections():
        if isinstance(section, DynamicSection):
            for name, values in tags.items():
                values += [getattr(tag, name) for tag in section.iter_tags(f"DT_{name.upper()}")]
    return tags


def _symbols(elf: ELFFile) -> tuple[frozenset[str], frozenset[str]]:
    imports: set[str] = set()
    exports: set[str] = set()
    table = elf.get_section_by_name(".dynsym")
    if isinstance(table, SymbolTableSection):
        for symbol in table.iter_symbols():
            if symbol.name and symbol["st_info"]["bind"] != "STB_LOCAL":
                (imports if symbol["st_shndx"] == "SHN_UNDEF" else exports).add(symbol.name)
    return frozenset(imports), frozenset(exports)


def _needed_versions(elf: ELFFile) -> dict[str, tuple[str, ...]]:
    section = elf.get_section_by_name(".gnu.version_r")
    if not isinstance(section, GNUVerNeedSection):
        return {}
    return {
        str(library.name): tuple(version.name for version in versions) for library, versions in section.iter_versions()
    }
