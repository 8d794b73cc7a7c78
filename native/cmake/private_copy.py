"""Copies an ELF library under names that nothing else in a process uses.

    python private_copy.py LIBRARY COPY HEADER

The loader binds a symbol to its first definition in the global scope, whichever file the caller was linked to. A new
file name alone, which is what auditwheel gives, so leaves a bundled libjpeg open to being mixed with another. The copy
has its own soname, symbols and symbol versions, and the header sends a compiler's calls to them.
"""

import sys
from pathlib import Path

import lief

PREFIX = "kiln_"


def main(source: Path, copy: Path, header: Path) -> None:
    library = lief.ELF.parse(source)
    if library is None:
        sys.exit(f"{source} is not an ELF library")

    soname = library[lief.ELF.DynamicEntry.TAG.SONAME]
    versions = {}
    for definition in library.symbols_version_definition:
        for version in definition.auxiliary_symbols:
            renamed = copy.name if version.name == soname.name else PREFIX.upper() + version.name
            versions[version.name] = version.name = renamed
        definition.hash = elf_hash(next(iter(definition.auxiliary_symbols)).name)
    soname.name = copy.name
    library.remove(lief.ELF.DynamicEntry.TAG.RPATH)
    library.remove(lief.ELF.DynamicEntry.TAG.RUNPATH)

    lines = []
    for symbol in library.dynamic_symbols:
        if symbol.name in versions:
            symbol.name = versions[symbol.name]
        elif symbol.name and symbol.shndx != 0:
            lines.append(f"#pragma redefine_extname {symbol.name} {PREFIX}{symbol.name}\n")
            symbol.name = PREFIX + symbol.name

    library.write(str(copy))
    header.write_text("".join(sorted(set(lines))))


def elf_hash(name: str) -> int:
    """The System V hash, by which the loader compares versions before it compares their names."""
    value = 0
    for byte in name.encode():
        value = (value << 4) + byte
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return value


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
