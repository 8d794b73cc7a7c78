"""Recognizes the uses of pybind11 that cannot hand a type or a value of Python's to the project's code."""

import re

from wheelkiln.wrappers.declarations import ANGLES, GROUP

_PY = rb"(?:::\s*)?(?:py|pybind11)\s*::\s*"
_TYPED_HEAD = re.compile(rb"\s*PYBIND11_MODULE\s*\(\s*\w+\s*,\s*\w+\s*(?:,\s*%smod_gil_not_used\(\)\s*)?\)" % _PY)
_EXPANDED_HEAD = re.compile(
    rb"\s*static [\w:]+ pybind11_.*?\bvoid\s+pybind11_init_\w+\s*\(\s*::pybind11::module_?\s*&[\s(]*(\w+)[\s)]*\)"
)
_SHORT_HEAD = rb"pybind11_module(\1)"
_MODULE = re.compile(rb"pybind11_module\((\w+)\)\s*(%s)" % GROUP)
_STATEMENT = re.compile(rb"(?>(?:[^;(){}]++|%s)+);?" % GROUP)
_CLASS = re.compile(rb"^\s*%s(?:class_|enum_)\s*(%s)\s*\(\s*(\w+)\s*," % (_PY, ANGLES))
_CALLS = re.compile(rb"(?s)\s*(\w+)((?:\s*\.\s*(?:def\w*|doc|attr|value|export_values)\s*%s)+)\s*(=[^=].*)?;" % GROUP)
_ARGUMENT = re.compile(rb"(?>(?:%s|%s|[^,])+)" % (ANGLES, GROUP))
_HELPERS = rb"arg|call_guard|init|keep_alive|kw_only|module_local|overload_cast|pos_only"
# An argument of such a call that is pybind11's. The groups are the project's: types, values and a default.
_EXTRA = re.compile(
    rb"(?s)\s*(?:%sreturn_value_policy\s*::\s*\w+|0x\w+ _a|(?:%s(?:%s)|torch::wrap_pybind_function)\s*(%s)?\s*(%s))"
    rb"(?:\.noconvert\(\))?\s*(?:=\s*%snone\(\)\s*|(=[^=].*))?" % (_PY, _PY, _HELPERS, ANGLES, GROUP, _PY)
)
_HARMLESS = re.compile(
    rb"\b(?:py|pybind11)\s*::\s*gil_scoped_(?:release|acquire)\b"
    rb"|\bnamespace\s+(?:py\s*=\s*pybind11|%sliterals)\s*;" % _PY
)
_CONVERSION_TEMPLATE = re.compile(rb"\btemplate\b(?:[^;{}]|\{[^;{}]*\})*?\boperator\b\s*[\w:]")


def may_convert_to_pybind11(code: bytes) -> bool:
    """Whether a module's definitions might instantiate a `template <class T> operator T()` with a type of Python's."""
    return b"pybind11_module(" in code and bool(_CONVERSION_TEMPLATE.search(code))


def with_short_head(expanded: bytes, typed: bytes) -> bytes:
    """Shorten what `PYBIND11_MODULE(name, m)` became in a line, since that holds Python's version."""
    head = _TYPED_HEAD.match(typed) and _EXPANDED_HEAD.match(expanded)
    return head.expand(_SHORT_HEAD) + expanded[head.end() :] if head else expanded


def without_definitions(code: bytes) -> bytes:
    """Take pybind11's part out of statements like `m.def("f", &f, py::arg("x"));`, and leave the project's.

    Such a statement's result is discarded. Any other use of the module, such as `decltype(m)`, leaves its head in.
    """

    def rest_of(module: re.Match[bytes]) -> bytes:
        rest = _STATEMENT.sub(lambda statement: _projects_part(statement[0], module[1]), module[2][1:-1])
        return module[0] if re.search(rb"\b%s\b" % module[1], rest) else rest

    return _HARMLESS.sub(b" ", _MODULE.sub(rest_of, code))


def _projects_part(statement: bytes, module: bytes) -> bytes:
    calls = _CALLS.fullmatch(_CLASS.sub(rb"\2.def(\1,", statement))
    if not calls or calls[1] != module:
        return statement
    parts = [calls[3] or b""]
    for call in re.findall(GROUP, calls[2]):
        for argument in _ARGUMENT.findall(call[1:-1]):
            parts += extra.groups(b"") if (extra := _EXTRA.fullmatch(argument)) else [argument]
    return b" ".join(parts) + b";"
