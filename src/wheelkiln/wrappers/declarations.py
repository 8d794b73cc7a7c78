"""Reads just enough of preprocessed C++ to say which names it uses and declares."""

import re
from collections import defaultdict


def _balanced(opening: bytes, closing: bytes, depth: int) -> bytes:
    inner = b"|" + _balanced(opening, closing, depth - 1) if depth else b""
    return rb"[%s](?>(?:[^%s%s]++%s)*)[%s]" % (opening, opening, closing, inner, closing)


GROUP = _balanced(b"({", b")}", 24)  # in round or curly brackets
ANGLES = _balanced(b"<", b">", 4)
_RAW_STRING = rb'R"([^\s()\\"]{0,16})\((?s:.*?)\)\1"'
_LITERAL = re.compile(
    rb"""(?<!\w)(?:(?:u8|[uUL])?%s|\d[\w.]*+(?:'\w+)+)|"(?>(?:[^"\\\n]|\\.)*)"|'(?>(?:[^'\\\n]|\\.)+)'""" % _RAW_STRING
)
_NAME = re.compile(rb"\b[A-Za-z_]\w*")
_DECLARATION = re.compile(
    rb"\s*(?:(?:inline\s+)?namespace\b[^{};=]*\{|extern\s+0x\w+\s*\{|\}|#.*"
    rb"|((?>(?:[^{}();]++|(?=\()%s)*)(?:;|%s(?:[\w\s*,\[\]]*+;)?)?))" % (GROUP, GROUP)
)
_NOISE = re.compile(rb"(?:__attribute__|__asm__|alignas|decltype|noexcept|throw)\s*%s|\[\[.*?\]\]| final\b" % GROUP)
_POINTER = re.compile(rb"^([^({]*+)\(\s*\*\s*(\w+)\s*\)")  # to a function
_ENUM = re.compile(rb"[^({]*\benum\b")
_GROUP = re.compile(GROUP)
_ONLY_USED = re.compile(ANGLES + rb"|=[^,;]*|(?<!:):(?!:)[^@;]*")  # template arguments, a value, or base classes
_DECLARED = re.compile(rb"(?<![\w:~])([A-Za-z_]\w*+)\s*[;,\[@]|\busing\s[\w\s:]*::(\w+)")
UNNAMED = b""  # stands for the types that have no name
_UNNAMED_TYPE = re.compile(rb"(?:(?:static|const|extern)\s+)*(?:enum|struct|union|class)\s*[:{]")
_KEYWORDS = {b"class", b"const", b"enum", b"noexcept", b"operator", b"static_assert", b"struct", b"union"}


def without_quotes(text: bytes) -> bytes:
    """Spell each string and character as a number, so that its letters name nothing and its brackets close nothing."""
    return _LITERAL.sub(lambda literal: b" 0x%s " % literal[0].hex().encode(), text)


def names_in(code: bytes) -> set[bytes]:
    return set(_NAME.findall(code))


def declarations_in(code: bytes) -> dict[bytes, list[bytes]]:
    """The declarations at namespace scope, under each name that they declare. The code is `without_quotes`."""
    found = defaultdict(list)
    for declaration in filter(None, _DECLARATION.findall(code)):
        plain = _POINTER.sub(rb"\1 \2", _NOISE.sub(b" ", declaration))
        if _UNNAMED_TYPE.match(plain):
            found[UNNAMED].append(declaration)
        if _ENUM.match(plain):
            plain = re.sub(rb":[\w\s:]*(?=\{)|[{}]", b",", plain)
        outer = _ONLY_USED.sub(b"", _GROUP.sub(b"@", plain))
        for name in set(map(b"".join, _DECLARED.findall(outer))) - _KEYWORDS:
            found[name].append(declaration)
    return found
