"""Logs that look like the base's, or like bad luck, and hold a failure of their own."""

import pytest

EXIT = "##[error]Process completed with exit code 1.\n"
ERROR = "a.c:1:1: error: expected ';'\n"
RESET = "curl: (56) Recv failure: Connection reset by peer\n"
FAILED_TEST = "FAILED a.py::test_a - assert 0\n== 1 failed in 1.0s ==\n"
MADE = ERROR + "make[1]: *** [Makefile:3: a.o] Error 1\nmake: *** [Makefile:9: all] Error 2\n"


@pytest.mark.parametrize(
    ("head", "base"),
    [
        ("3 rows, wanted 4\nmake[1]: *** [Makefile:5: table.h] Error 1\n" + MADE, MADE),
        ("FAILED: table.h\ngen table.h\n3 rows, wanted 4\nFAILED: a.o\n" + ERROR, "FAILED: a.o\n" + ERROR),
        (
            ERROR + "ERROR: Failed building wheel for a\n  3 rows\nERROR: Failed building wheel for b\n",
            ERROR + "ERROR: Failed building wheel for a\n",
        ),
        ("== test session starts ==\nFAIL Required test coverage of 90% not reached.\n" + FAILED_TEST, FAILED_TEST),
    ],
)
def test_a_known_failure_hides_no_other(news, head, base):
    assert news(base + EXIT, base + EXIT) == []
    assert news(head + EXIT, base + EXIT)


@pytest.mark.parametrize(
    "ending",
    ["Segmentation fault", "Killed", "[wheelkiln] killed by signal SIGABRT", "[wheelkiln] timed out after 60 s"],
)
@pytest.mark.parametrize(
    "place", ["+ python {}.py", "decoding {}", "FAILED: {}.o\nnvcc -c", "[wheelkiln] step: {}\n[1/2] Linking"]
)
def test_a_process_that_dies_elsewhere_is_another_failure(news, place, ending):
    png, gif = (f"{place.format(name)}\n{ending}\n" for name in ("png", "gif"))
    assert news(png, png) == []
    assert news(png, gif)


def test_the_last_target_before_a_time_out_is_chance(news):
    one, other = (f"[3/9] Building {name}.o\n[wheelkiln] timed out after 60 s\n" for name in ("png", "gif"))
    assert news(one, other) == []


@pytest.mark.parametrize(
    "log",
    [
        "a.c:1:9: error: 'OOMKilled' is not a member of 'Status'\n",
        'a.cu(1): error: cannot convert "No space left on device" to int\n',
        "a.py:3:1: F821 Undefined name `ECONNRESET`\n",
        "RuntimeError: expected 'connection reset', got 'ok'\n",
        "FAILED a.py::test_a - Failed: DID NOT RAISE OSError('Connection refused')\n",
        RESET + "+ ./check-size\nthe wheel has 310 MB of 300\n",
        RESET + "Falling back to a source build\npacker: cannot read the table\n",
    ],
)
def test_trouble_that_is_quoted_or_outlived_is_no_excuse(explain, log):
    assert any(not failure.transient and not failure.vague for failure in explain(log + EXIT))


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("NameError: name '{}' is not defined", "tmpbuffer", "tmpresult"),
        ("RuntimeError: unknown marker at {}", "0xC2", "0xC9"),
        ("RuntimeError: unknown layout {}", "3h", "4h"),
        ("OSError: HTTP Error 404 for https://example.invalid/get?file={}", "png", "gif"),
    ],
)
def test_what_only_looks_like_noise(news, template, one, other):
    assert news(template.format(one), template.format(other))


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("ERROR: a-1.0a0+{}-py3-none-any.whl is not a supported wheel on this platform.", "1a2b3c4", "9f8e7d6"),
        ("ERROR: a-1.{}-py3-none-any.whl is not a valid wheel filename.", "dev4+g1a2b3c4", "dev5+g9f8e7d6.d20270101"),
        ("ImportError: libpng16-{}.so.16: cannot open shared object file", "1a2b3c4d", "9f8e7d6c"),
        ("AssertionError: <MagicMock name='read' id='{}'> != 3", "1402342", "1409999"),
        ("OSError: access denied, RequestId: {}", "7XK2M9QWERTY", "9AB2M9ZZZRTY"),
        ("OSError: HTTP Error 403 for https://example.invalid/a?expires={}", "1790000000", "1790000600"),
        ("RuntimeError: CUDA out of memory. Tried 2 GiB. GPU 0 has a total capacity of 9 GiB, {} MiB free", "3", "80"),
        ("HEAD is now at 1a2b3c4 {}\n" + ERROR, "Add PNG", "Fix a crash on invalid rows"),
    ],
)
def test_what_each_run_makes_anew_is_noise(explain, news, template, one, other):
    assert not explain(template.format(other))[0].vague
    assert news(template.format(other), template.format(one)) == []


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("model_resnet50", "model_resnet18", False),
        ("model_resnet50_v2", "model_resnet50_v1", False),
        ("model_vgg16_bn", "model_vgg19_bn", False),
        ("model-vit_b_16", "model-vit_l_32", False),
        ("image_1024.png", "image_2048.png", False),
        ("model_k3j2x9ab", "model_0q_7zz1m", True),
        ("model_abc123", "model_def456", True),
        ("worker_31245.sock", "worker_31977.sock", True),
    ],
)
def test_only_a_random_name_in_a_temporary_folder_is_noise(news, one, other, is_same):
    head, base = (f"FileNotFoundError: [Errno 2] No such file or directory: '/tmp/{name}'" for name in (one, other))
    assert bool(news(head, base)) != is_same


@pytest.mark.parametrize("place", ["/srv/{}/{}/util.c", "/srv/{}/{}/src/util.c", "/work/{}/source/{}/csrc/util.c"])
def test_an_error_hides_none_in_another_file_of_the_same_name(news, place):
    def log(root, *folders):
        return "".join(f"{place.format(root, folder)}:1:1: error: expected ';'\n" for folder in folders)

    assert news(log("head", "png", "gif"), log("base", "png"))
    assert news(log("head", "png", "gif", "png"), log("base", "gif", "png")) == []


@pytest.mark.parametrize("totals", ["2 failed, 3 passed", "1 failed, 3 passed, 1 error"])
def test_a_named_test_hides_no_unnamed_one(news, totals):
    more = FAILED_TEST.replace("1 failed", totals)
    assert [failure.text for failure in news(more + EXIT, FAILED_TEST + EXIT)] == [f"== {totals} in 1.0s =="]
    assert news(more + EXIT, more.replace("3 passed", "4 passed") + EXIT) == []
