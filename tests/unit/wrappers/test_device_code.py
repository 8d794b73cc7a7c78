"""Which sources share their device code between Pythons, on miniatures of the headers.

tests/e2e/targets/check_nvcc_stages.py and the mutation check have the real ones.
"""

from pathlib import Path

import pytest

from wheelkiln.wrappers.declarations import declarations_in, without_quotes
from wheelkiln.wrappers.device_code import DependsOnPythonError, digest_without_python

TORCH, GCC = "/build/engine/torch/include", "/wheelkiln/tools/gcc-0/include"
UNIT = """
# 1 "/build/source/a.cu"
# 1 "{torch}/ATen/ATen.h" 1
struct _object; using PyObject = _object; void f(int wrap, int step, int FRAME_CREATED);
# 2 "/build/source/a.cu" 2
# 1 "/wheelkiln/tools/cpython3.{minor}-0/include/python3.{minor}/Python.h" 1
# 1 "{gcc}/unistd.h" 1 3 4
extern "C" {{ {from_c} }}
# 2 "/wheelkiln/tools/cpython3.{minor}-0/include/python3.{minor}/Python.h" 2
extern "C" {{
struct _object {{ struct _typeobject* ob_type; char room[{minor}]; }};
typedef unsigned digit;
typedef char padding[{minor}];
typedef padding more_padding;
typedef int (*inquiry)(PyObject*);
enum _framestate {{ FRAME_CREATED = {minor}, FRAME_CLEARED }};
static inline int Py_Step(int step, int nargs) {{ const char* text = "}}"; int local = 1; return local; }}
}}
# 3 "/build/source/a.cu" 2
# 1 "{torch}/pybind11/pybind11.h" 1
namespace pybind11 {{ struct object {{ char room[{minor}]; }}; }}
# 4 "/build/source/a.cu" 2
# 1 "{torch}/torch/csrc/utils/wrap.h" 1
namespace py = pybind11;
namespace torch {{ inline PyObject* wrap(bool value) {{ return 0; }} struct Frame {{ int line; }}; }}
# 5 "/build/source/a.cu" 2
{code}
"""
HEADS = {
    "2.13": "static ::pybind11::module_::module_def pybind11_module_def_x [[maybe_unused]]; static void "
    'pybind11_init_x(::pybind11::module_ &); extern "C" PyObject *PyInit_x() { auto version = "3.MINOR"; '
    "pybind11_init_x(m); } void pybind11_init_x(::pybind11::module_ & (m))",
    "3.0": 'static int pybind11_exec_x(PyObject *); extern "C" PyObject *PyInit_x() { auto version = "3.MINOR"; } '
    "static void pybind11_init_x(::pybind11::module_ &); void pybind11_init_x(::pybind11::module_ & m)",
}


@pytest.fixture
def digest(settings):
    def digest(code, minor, head=HEADS["3.0"], typed=None, option=None):
        Path(settings.build, "source", "a.cu").write_text("\n" * 4 + (typed or code))
        code = code.replace("PYBIND11_MODULE(x, m)", head).replace("MINOR", str(minor))
        from_c = "int pause(void);" if minor == 10 else ""
        text = UNIT.format(torch=TORCH, gcc=GCC, minor=minor, from_c=from_c, code=code)
        return digest_without_python(text.encode(), settings, option)

    return digest


def shares(digest, code, **options):
    try:
        return digest(code, 10, **options) == digest(code, 14, **options)
    except DependsOnPythonError:
        return False


def module(body):
    return "PYBIND11_MODULE(x, m) {" + body + "}"


@pytest.mark.parametrize(
    "code",
    [
        "int step, nargs, local, text, room, object, digit, px, py, Pyramid;",
        'auto a = "PyObject"; auto b = R"x(" py::object)x"; char c = \'"\'; int d = 1\'000; torch::Frame e;',
        "namespace py = pybind11; void f() { py::gil_scoped_release release; }",
        module(""),
        "struct A { template <class T> operator T() const; };",
        "template <class T> struct A { operator T() const; template <class U> A operator+(U); };\n" + module(""),
        module('m.def("f", &f<int, 2>, "f (CUDA)");'),
        module('\n m.doc() = "x";\n m.attr("version") = 3;\n m.def("f", [](int a) { return f(a); });\n'),
        module('m.def("f", &f, py::arg("a"), py::kw_only(), py::arg("b") = py::none(), pybind11::arg("c") = -1.f);'),
        module('m.def("f", py::overload_cast<int, int>(&f), py::call_guard<py::gil_scoped_release>());'),
        module('py::class_<A, std::shared_ptr<A>>(m, "A").def(py::init<int>()).def_readonly("a", &A::a);'),
        "using namespace pybind11::literals; int _a;\n" + module('m.def("f", &f, "a"_a, "b"_a = 1);'),
        module('m.def("f", torch::wrap_pybind_function(f), py::return_value_policy::copy);'),
        module('py::enum_<E>(m, "E", py::module_local()).value("one", E::one).export_values();'),
    ],
)
@pytest.mark.parametrize("version", HEADS)
def test_code_that_cannot_depend_on_python_is_shared(digest, code, version):
    assert shares(digest, code, head=HEADS[version])


@pytest.mark.parametrize(
    "code",
    [
        "int a = MINOR;",
        "int a = sizeof(PyObject);",
        "int a = sizeof(struct _object);",
        "int a = sizeof(more_padding);",
        "int a = FRAME_CREATED;",
        "int a = FRAME_CLEARED;",
        "using F = inquiry;",
        "auto a = &pause;",
        "int a = sizeof(*torch::wrap(true));",
        "int a = sizeof(*tensor.unsafeGetTensorImpl()->pyobj_slot()->load_pyobj());",
        "int a = sizeof(*c10::SafePyHandle().ptr(0));",
        "int a = sizeof(*hooks.memoryStats(0)->ob_type);",
        "char c = '\"'; int a = sizeof(PyObject); char d = '\"';",
        "int b = 1'000, a = sizeof(PyObject), c = 1'000;",
        "int a = sizeof(py\n::object);",
        "namespace other = ::py; int a = sizeof(other::object);",
        "using namespace\npy; int a = sizeof(object);",
        "using namespace pybind11;",
        "int a = sizeof(*py::none().ptr());",
        'using namespace py::literals; int a = sizeof(*("a"_a = 1).value.ptr());',
        module("launch<MINOR>();"),
        "struct A { template <class T> operator T*() { launch<sizeof(T)>(); } };\n" + module("m.attr(A{}) = 1;"),
        "struct A { template <class T, bool = B<T>{}> explicit\noperator const T&(); };\n" + module(""),
        module("launch<sizeof(*m.ptr())>();"),
        module("bind(m);"),
        module('m.def("f", &f<decltype(m)>);'),
        module('auto n = m.def("f", &f); launch<sizeof(*n.ptr())>();'),
        module('auto n = ({ m.def("f", &f); }); launch<sizeof(*n.ptr())>();'),
        module('m.def("f", helper(py::arg("a") = 1));'),
        module('m.def("f", &f, py::arg("a") = sizeof(*py::none().ptr()));'),
        module('m.def("f", &f<int, py::arg(), int>);'),
        module('m.attr("a") = launch<sizeof(padding)>();'),
        module('py::class_<A<sizeof(padding)>>(m, "A");'),
        module('py::class_<A>(m, "A").def(py::init<padding>());'),
        module("launch<sizeof(pybind11_module_def_x)>();"),
    ],
)
def test_code_that_may_depend_on_python_is_not_shared(digest, code):
    assert not shares(digest, code)


def test_only_the_head_that_pybind11_writes_is_left_out(digest):
    assert not shares(digest, module(""), typed="MY_MODULE(x, m) {}")
    assert not shares(digest, module(""), typed="PYBIND11_MODULE(x, m, launch<PY_MINOR_VERSION>()) {}")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("int a = 1;", "int a = 2;"),
        ("int a;", "\nint a;"),
        ('auto a = R"(\n \n)";', 'auto a = R"(\n  \n)";'),
        (module('m.def("f", &f<1>);'), module('m.def("f", &f<2>);')),
        (f'# 1 "{TORCH}/ATen/b.h" 1\nint a = 1;', f'# 1 "{TORCH}/ATen/b.h" 1\nint a = 2;'),
    ],
)
def test_an_edit_changes_the_digest(digest, before, after):
    assert digest(before, 10) != digest(after, 10)


def test_unnamed_types_in_pythons_headers_are_counted(digest):
    """They number the project's own, in symbols such as _Z1fI9_INTERNALUt17_E."""
    header = '# 1 "/wheelkiln/tools/cpython3.10-0/include/python3.10/more.h" 1\n'
    assert digest(header + "enum Named { a };", 10) == digest(header, 10) != digest(header + "enum { a };", 10)


def test_a_free_threaded_python_shares_nothing_with_another_kind(settings):
    text = UNIT.format(torch=TORCH, gcc=GCC, minor=14, from_c="", code="int a;")
    free_threaded = text.replace("struct _object { ", "struct _object { uintptr_t ob_tid; ")
    assert digest_without_python(text.encode(), settings) != digest_without_python(free_threaded.encode(), settings)


def test_the_reason_is_given(digest):
    with pytest.raises(DependsOnPythonError, match="it names inquiry, which may come from Python"):
        digest("inquiry f;", 10)
    with pytest.raises(DependsOnPythonError, match="uses the module for more than definitions"):
        digest(module("bind(m);"), 10)
    with pytest.raises(DependsOnPythonError, match="is compiled with -g"):
        digest("", 10, option="-g")


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ('extern __attribute__((visibility("default"))) const char* a, b[3], *c;', "a b c"),
        ("typedef struct tag { int member; } A, *B; int f(int x) { int y; } int g(void);", "tag A B f g"),
        ("typedef Size (*f)(int x); extern char* (*g)(int (*h)(void));", "f g"),
        ("enum class E : unsigned char { a = f(1, 2), b }; typedef enum { c } F;", "E a b c F"),
        ("namespace n::m { template <class T, int N = 2> struct S final : Base<T> { int x; }; }", "S"),
        ("using A = std::pair<int, B>; using std::abs; constexpr auto c = d(e);", "A abs c"),
        ("#pragma GCC diagnostic push\nint a; inline int S::member() const { return 1; } int b;", "a b"),
    ],
)
def test_what_a_header_declares(code, names):
    assert set(declarations_in(without_quotes(code.encode()))) == set(names.encode().split())
