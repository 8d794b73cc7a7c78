"""Finds the files and lines that a log names, and reduces each path to what is the same in any checkout."""

import posixpath
import re
from collections.abc import Iterable

from wheelkiln.triage.failure import Place

SOURCE_FILE = (
    r"(?:\.(?:[ch](?:c|h|pp|xx|\+\+)?|cuh?|hip|inl|inc|[it]pp|tcc|def|mm?|[sS]|ii|ptx|f\d*|java|kt|swift|metal|sycl"
    r"|py[ix]?|px[di]|rs|go|rb|[cm]?[jt]sx?|(?:ba)?sh|ps1|cmake|mk|ninja|targets|vcxproj)(?:\.in)?"
    r"|CMakeLists\.txt|meson\.build|[Mm]akefile\d?|Dockerfile|build\.make)"
)
_START = r"(?<![^\s'\"`\u2018(<\[=,;:])"
_PATH_IN_PLACE = r"(?:[A-Za-z]:)?[^\s'\"`\u2018()<>\[\]=,;:]{0,400}"
_FILE = rf"{_START}(?P<path>{_PATH_IN_PLACE}{SOURCE_FILE}|<(?:stdin|string|command.line|built-in)>)"
_FORMS = [
    (needle, re.compile(pattern))
    for needle, pattern in (
        ("line ", r'File "(?P<path>[^"]{1,400})", line (?P<line>\d+)'),
        (":", rf"{_FILE}:(?P<line>\d+)(?::\d+){{0,3}}(?:-\d+| char:\d+)?"),
        (":", rf"^(?:--> )?(?P<path>{_PATH_IN_PLACE}[./]\w+):(?P<line>\d+):\d+(?=: |$)"),  # a diagnostic, on any file
        ("(", rf"{_FILE} ?\((?P<line>\d+)(?:, ?\d+){{0,3}}\)(?= ?:)"),
        ("line ", rf"{_FILE}['\"]?(?:[,:]| at)? line (?P<line>\d+)(?:,? col(?:umn)? \d+)?"),
        ("line ", rf"\bline (?P<line>\d+) (?:of|in) (?:file )?['\"]?(?P<path>{_PATH_IN_PLACE}{SOURCE_FILE})\b"),
        (": ", r"^(?P<path>\S{0,400}\b(?:ba|da|z)?sh|\.?/[\w/-]{1,400}): (?:-c: |eval: )?(?:line )?(?P<line>\d+)(?=:)"),
    )
]
_LONGEST_TEXT = 2000
_PART = r"[^\s/\\:;,'\"`\u2018\u2019()<>\[\]{}=|]"
_PATH = re.compile(rf"(?<![^\s:;,'\"`\u2018(<\[=|])(?:-[IL])?((?:[A-Za-z]:)?{_PART}*+(?>(?:[/\\]++{_PART}*+)+))")
# What comes after one of these is known to be inside a project or an environment.
_ROOT = re.compile(
    r"""
    /(?:site|dist)-packages/
    | /[Ll]ib/python3[.\d]*t?/(?!(?:site|dist)-packages)
    | /work/[^/]+/source/ | ^(?:\.\./)+source/                # wheelkiln
    | (?:/runner/work|/_work|^/__w|^/a)/[^/_][^/]*/[^/]+/     # GitHub's runners
    | /pip-(?:req-build-[^/]+|install-[^/]+/[^/]+)/
    | ^/(?:project|github/workspace)/
    """,
    re.VERBOSE,
)
_INSTALLED = re.compile(
    r"(?:site|dist)-packages/|/lib/python3|/Lib/|^/usr/(?:local/)?(?:include|lib|share|cuda)|/include/c\+\+/|/sysroot/|^<"
)
# Where checkouts and scratch folders lie, and what is built from them. Any other absolute path counts in full.
_MAY_MOVE = re.compile(
    r"^~|^/(?:home|root|Users|private|var|run|proc|srv|builds?|github|__w)/"
    r"|/(?:tmp|[Tt]emp|_temp|work|workspace|\.cache|hostedtoolcache|conda-bld)/"
    rf"|(?:{SOURCE_FILE}|\.(?:o|a|so[.\d]*|dylib|whl))$"
)
# Under an unknown root, the path is taken from the first of these folders.
_NATIVE_FOLDERS = ("third_party", "csrc")
_SOURCE_FOLDERS = (
    *("src", "include", "tests", "test", "cmake", "examples", "docs", "scripts", "tools", "CMakeFiles"),
    *("cpu", "cuda", "hip", "xpu", "mps", "ops", "kernels"),
)
# A toolkit's version is no accident of the checkout.
_INSTALLATION = re.compile(r"/(?:usr/local|opt)/([A-Za-z][A-Za-z-]*\d+(?:\.\d+)+)/.")
_TEMPORARY = re.compile(r"/(?:tmp|[Tt]emp|_temp|T)/[^/]+$")
_RANDOM_NAME = re.compile(
    r"""
    ^[0-9a-f-]{16,}
    | (?<=[-_])\d{5,}\b
    | (?<=[-_.]) (?=[a-z_]*\d) (?=\d*[a-z_])
      (?: [0-9a-f]{6,}$
        | (?![a-z_]{3,}\d+(?:v\d+|[a-z])?(?:_[a-z]+\d*)*$) [a-z0-9_]{6,}$ )   # but not a name such as resnet50_v2
    """,
    re.VERBOSE,
)
_IN_TEMPORARY = re.compile(r"/(?:tmp|[Tt]emp|_temp|T)/")
_PIP_FOLDER = re.compile(r"^(pip-[a-z-]+-)\w{8}$")
_BUILD_FOLDER = re.compile(r"^(temp|lib|bdist)\.(?:linux|win|macosx).*")


def find_places(texts: Iterable[str]) -> list[Place]:
    return [
        Place(match["path"], int(match["line"][:9]))
        for text in texts
        for needle, form in _FORMS
        if needle in text
        for match in form.finditer(text[:_LONGEST_TEXT])
    ]


def mask_line_numbers(text: str) -> str:
    for needle, form in _FORMS:
        if needle in text:
            text = form.sub(r"\g<path>", text)
    return text


def mask_paths(text: str) -> str:
    return _PATH.sub(_mask, text) if "/" in text or "\\" in text else text


def whole_path(text: str) -> str | None:
    """The absolute path that starts the text, less a known root. None for one that may differ by chance."""
    match = _PATH.match(text)
    if not match or not (path := _with_slashes(match[1])).startswith("/"):
        return None
    path = _after_root(path)
    return None if _IN_TEMPORARY.search(path) else "/".join(_BUILD_FOLDER.sub(r"\1", part) for part in _resolve(path))


def path_in_project(written: str) -> str:
    """Rewrite a path with plain slashes, and without a known root or steps upwards."""
    return "/".join(_resolve(_after_root(_with_slashes(written))))


def is_installed(written: str) -> bool:
    """Whether the file belongs to Python, to a package in an environment, or to the system."""
    return _INSTALLED.search(_with_slashes(written)) is not None


def _with_slashes(written: str) -> str:
    return re.sub(r"[/\\]+", "/", written[2:] if written[1:2] == ":" else written)


def _mask(match: re.Match[str]) -> str:
    written = match[1]
    if written.startswith(("//", "\\")):  # the rest of a URL, or escapes as in b'\x89PNG'
        return written
    path = _with_slashes(written)
    inner = _after_root(path)
    parts, has_root = _resolve(inner), inner != path
    if not parts:
        return "/"
    if has_root or (path.startswith(("/", "~")) and (written[1:2] == ":" or _MAY_MOVE.search(path))):
        start = _first_of(_NATIVE_FOLDERS, parts)
        if start is None and not has_root:
            start = _first_of(_SOURCE_FOLDERS, parts)
            start = start if start is not None else -2 if parts[-1] == "__init__.py" else -1
        parts = parts[start:]
        if not has_root and (installation := _INSTALLATION.match(path)):
            parts = [installation[1], *parts]
    if _TEMPORARY.search(path):
        parts[-1] = _RANDOM_NAME.sub("", _PIP_FOLDER.sub(r"\1", parts[-1]))
    return "/".join(_BUILD_FOLDER.sub(r"\1", part) for part in parts)


def _after_root(path: str) -> str:
    return _ROOT.split(path)[-1]


def _resolve(path: str) -> list[str]:
    return [part for part in posixpath.normpath(f"/{path}").split("/") if part]


def _first_of(folders: tuple[str, ...], parts: list[str]) -> int | None:
    return next((at for at, part in enumerate(parts[:-1]) if part in folders), None)
