"""Reads Windows' PE files."""

from pathlib import Path, PurePosixPath

import pefile

from wheelkiln.wheel.binary import Binary, find_cuda_releases

PE_MAGIC = b"MZ"
_MACHINES = {0x8664: "amd64", 0x14C: "win32", 0xAA64: "arm64"}
_DIRECTORIES = [
    pefile.DIRECTORY_ENTRY[f"IMAGE_DIRECTORY_ENTRY_{name}"] for name in ("IMPORT", "DELAY_IMPORT", "EXPORT")
]


def read_pe(file: Path, path: PurePosixPath) -> Binary | None:
    """None for a data file that merely starts like a program."""
    if path.suffix.lower() not in (".pyd", ".dll", ".exe"):
        return None
    with pefile.PE(str(file), fast_load=True, max_symbol_exports=1 << 20) as pe:
        ends = [section.PointerToRawData + section.SizeOfRawData for section in pe.sections]
        if len(ends) < pe.FILE_HEADER.NumberOfSections or max(ends, default=0) > file.stat().st_size:
            raise ValueError("a section lies past the end of the file")
        pe.parse_data_directories(directories=_DIRECTORIES)
        imports: dict[str, tuple[str, ...]] = {}
        for entry in (*getattr(pe, "DIRECTORY_ENTRY_IMPORT", ()), *getattr(pe, "DIRECTORY_ENTRY_DELAY_IMPORT", ())):
            library = _text(entry.dll)
            imports[library] = (*imports.get(library, ()), *(_text(item.name) for item in entry.imports if item.name))
        exported = pe.DIRECTORY_ENTRY_EXPORT.symbols if hasattr(pe, "DIRECTORY_ENTRY_EXPORT") else ()
        has_gpu_code = any(section.Name.startswith(b".nv_fatb") for section in pe.sections)
        return Binary(
            path=path,
            os="windows",
            machine=_MACHINES.get(pe.FILE_HEADER.Machine, "unknown"),
            is_library=pe.is_dll(),
            needed=tuple(imports),
            imports=frozenset(name for names in imports.values() for name in names),
            imports_by_library=imports,
            exports=frozenset(_text(symbol.name) for symbol in exported if symbol.name),
            has_gpu_code=has_gpu_code,
            cuda_releases=find_cuda_releases(file) if has_gpu_code else frozenset(),
        )


def _text(name: bytes) -> str:
    return name.decode(errors="replace")
