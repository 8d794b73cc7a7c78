"""What a project's GPU sources need of a ROCm torch."""

import re
from pathlib import Path

from wheelkiln.project.files import is_test_or_example, read_code, walk

_DIRECTIVE = re.compile(r'(?m)^[ \t]*#[ \t]*(?:(if)|(endif)|include[ \t]*[<"]((?:ATen|c10)/(?:cuda|hip)/[^>"\n]+))')


def header_that_all_kernels_need(folder: Path) -> str | None:
    """One of torch's GPU headers, if every `.cu` and `.hip` file includes one outside any `#if`.

    Whichever of those files a build compiles, it then needs one.
    """
    header = None
    for file in walk(folder):
        if file.suffix in (".cu", ".hip") and not is_test_or_example(file.relative_to(folder)):
            header = _unconditional_header(read_code(file))
            if header is None:
                return None
    return header


def _unconditional_header(code: str) -> str | None:
    depth = 0
    for opens, closes, header in _DIRECTIVE.findall(code):
        depth += bool(opens) - bool(closes)
        if header and not depth:
            return str(header)
    return None
