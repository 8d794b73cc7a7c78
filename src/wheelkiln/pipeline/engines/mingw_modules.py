"""Gives Windows' names to the modules in a wheel that setuptools cross-built."""

import copy
import csv
import io
import re
import shutil
import zipfile
from pathlib import Path

from wheelkiln.errors import StepError
from wheelkiln.wheel.pe import PE_MAGIC

_LINUX_SUFFIX = re.compile(r"(\.abi3|(?P<one_python>\.cpython-[\w-]+))?\.so$")


def rename_modules(wheel: Path, suffix: str) -> Path:
    """Rename each DLL that has a suffix of Linux. `suffix` is Windows' for a module of one Python."""
    renamed = wheel.with_suffix(".renamed")
    with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(renamed, "w") as new:
        names = {name: _windows_name(old, name, suffix) for name in old.namelist()}
        for member in old.infolist():
            entry = copy.copy(member)
            entry.filename = names[member.filename]
            if entry.filename != member.filename and (entry.filename in names or entry.filename in new.NameToInfo):
                raise StepError(f"Windows' name for {member.filename} is {entry.filename}, which the wheel has already")
            if re.fullmatch(r"[^/]+\.dist-info/RECORD", member.filename):
                rows, text = csv.reader(io.StringIO(old.read(member).decode("utf-8"))), io.StringIO()
                csv.writer(text).writerows([names.get(row[0], row[0]), *row[1:]] for row in rows if row)
                new.writestr(entry, text.getvalue())
            else:
                with old.open(member) as source, new.open(entry, "w") as target:
                    shutil.copyfileobj(source, target)
    return renamed.replace(wheel)


def _windows_name(wheel: zipfile.ZipFile, name: str, suffix: str) -> str:
    with wheel.open(name) as stream:
        if stream.read(len(PE_MAGIC)) != PE_MAGIC:
            return name
    return _LINUX_SUFFIX.sub(lambda found: suffix if found["one_python"] else ".pyd", name)
