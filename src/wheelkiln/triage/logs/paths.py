"""Reduces a path to the part that names the file wherever the project was checked out or built."""

import re

from wheelkiln.triage.logs.places import SOURCE_FILE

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


def mask_paths(text: str) -> str:
    return _PATH.sub(_mask, text) if "/" in text or "\\" in text else text


def whole_path(text: str) -> str | None:
    """The absolute path that starts the text, less a known root. None for one that may differ by chance."""
    match = _PATH.match(text)
    if not match or not (path := _with_slashes(match[1])).startswith("/"):
        return None
    if roots := [root.end() for root in _ROOT.finditer(path)]:
        path = path[roots[-1] :]
    return None if _IN_TEMPORARY.search(path) else "/".join(_BUILD_FOLDER.sub(r"\1", part) for part in _resolve(path))


def path_in_project(written: str) -> str:
    """With plain slashes, and without a known root or steps upwards."""
    path = _with_slashes(written)
    roots = [root.end() for root in _ROOT.finditer(path)]
    return "/".join(_resolve(path[roots[-1] :] if roots else path))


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
    roots = [root.end() for root in _ROOT.finditer(path)]
    parts = _resolve(path[roots[-1] :] if roots else path)
    if not parts:
        return "/"
    if roots or (path.startswith(("/", "~")) and (written[1:2] == ":" or _MAY_MOVE.search(path))):
        start = _first_of(_NATIVE_FOLDERS, parts)
        if start is None and not roots:
            start = _first_of(_SOURCE_FOLDERS, parts)
            start = start if start is not None else -2 if parts[-1] == "__init__.py" else -1
        parts = parts[start:]
        if not roots and (installation := _INSTALLATION.match(path)):
            parts = [installation[1], *parts]
    if _TEMPORARY.search(path):
        parts[-1] = _RANDOM_NAME.sub("", _PIP_FOLDER.sub(r"\1", parts[-1]))
    return "/".join(_BUILD_FOLDER.sub(r"\1", part) for part in parts)


def _resolve(path: str) -> list[str]:
    parts: list[str] = []
    for part in path.split("/"):
        if part == "..":
            del parts[-1:]
        elif part not in ("", "."):
            parts.append(part)
    return parts


def _first_of(folders: tuple[str, ...], parts: list[str]) -> int | None:
    return next((at for at, part in enumerate(parts[:-1]) if part in folders), None)
