"""Finds out why a repair failed. The tools name neither the library that is at fault nor its symbol."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection, GNUVerSymSection
from elftools.elf.sections import SymbolTableSection

from wheelkiln.matrix.platforms import BinaryFormat, Platform
from wheelkiln.wheel import providers
from wheelkiln.wheel.audit.glibc import versions_outside
from wheelkiln.wheel.binary import Binary
from wheelkiln.wheel.elf import read_elf
from wheelkiln.wheel.pe import read_pe

_READERS = {BinaryFormat.ELF: read_elf, BinaryFormat.PE: read_pe}


def find_obstacles(
    own: Mapping[Path, Binary],
    platform: Platform,
    folders: Sequence[Path],
    excluded: Sequence[str],
    package_of: Callable[[str], str | None],
) -> Iterator[str]:
    """A sentence for each of the wheel's binaries, and each library that they link, that stands in the way."""
    fold = str.lower if platform.binary_format is BinaryFormat.PE else str
    files = {fold(file.name): file for folder in reversed(folders) for file in folder.glob("*") if file.is_file()}
    seen = {fold(name) for binary in own.values() for name in (binary.path.name, binary.soname) if name}

    def must_be_bundled(library: str) -> bool:
        is_left_out = any(fnmatchcase(fold(library), fold(pattern)) for pattern in excluded)
        return not (fold(library) in seen or is_left_out or providers.is_system(library))

    def trouble_with(first: str, user: Binary) -> str | None:
        """The nearest fault of a library, or of one that it needs."""
        chains: list[tuple[tuple[str, ...], Binary]] = [((first,), user)]
        for chain, needer in chains:
            if not must_be_bundled(library := chain[-1]):
                continue
            seen.add(fold(library))
            way = f"{user.path} links {', which needs '.join(chain)}"
            file = files.get(fold(library))
            binary = file and _READERS[platform.binary_format](file, PurePosixPath(library))
            if not file or not binary:
                symbols = needer.imports_by_library.get(library)
                return (
                    f"{way}{f' for {symbols[0]}' if symbols else ''}, and no library of the build has that name; "
                    "add its conda-forge package to `native-libraries`, or to `external-libraries` if users bring it"
                )
            if symbol := _too_new(file, binary, platform):
                package = package_of(first) or "its package"
                return (
                    f"{way}, which needs the symbol {symbol}, and {platform.wheel_tag} has none so new; "
                    f"move {package} to `external-libraries`, choose an older version of it, or build it from source"
                )
            chains += [((*chain, needed), binary) for needed in binary.needed]
        return None

    for file, binary in own.items():
        if symbol := _too_new(file, binary, platform):
            yield (
                f"{binary.path} needs the symbol {symbol}, and {platform.wheel_tag} has none so new; "
                "compile it, and all that it links statically, in the build and with $CC or $CXX"
            )
        yield from filter(None, (trouble_with(library, binary) for library in binary.needed))


def _too_new(file: Path, binary: Binary, platform: Platform) -> str | None:
    """A symbol that the platform's oldest system lacks, such as `pthread_create@GLIBC_2.34`."""
    versions = versions_outside(binary, platform.wheel_tag)
    if not versions:
        return None
    with file.open("rb") as stream:
        elf = ELFFile(stream)
        needs, indexes, symbols = map(elf.get_section_by_name, (".gnu.version_r", ".gnu.version", ".dynsym"))
        if isinstance(needs, GNUVerNeedSection) and isinstance(indexes, GNUVerSymSection):
            assert isinstance(symbols, SymbolTableSection)
            names = {each["vna_other"]: each.name for _, listed in needs.iter_versions() for each in listed}
            for at, index in enumerate(indexes.iter_symbols()):
                if (version := names.get(index["ndx"])) in versions:
                    return f"{symbols.get_symbol(at).name}@{version}"
    return f"version {versions[0]}"
