"""Noise is known by its form and place. Each case has `@` where two runs differ."""

import pytest

from wheelkiln.triage.logs.noise import mask_noise


@pytest.mark.parametrize(
    ("text", "one", "other"),
    [
        *(
            (f"RuntimeError: {text}", "64", "32")
            for text in (
                *("does not support @ channels", "cannot export @ dims", "output port @ is unused", "thread=@"),
                *("cannot process @ images", "worker @ has no data", "job @", "attempt @", "retry @", "tid @"),
                *("took @ s", "decoded in @ ms", "clip of @s", "timed out after @ s", "audio ends after 1.@ s"),
                *("bad row at line @", "line @: bad row", "data.csv: line @: bad row", "table.csv:@", "self.size:@"),
                *("<Tensor>:@", "mesh: @: flat", "shape[@]: bad", "values[1@]: bad", "only (@/99) match", "gw@"),
                *("ratio 3:14:@", "no frame at 00:01:@", "bad date '2020-01-01 10:00:@'", "@ Illegal characters"),
                *("marker at 0x1a2@", "address 0x@", "flags 1+0x@", "sum 0xdeadbeefcafeba@", "1+10000@"),
                *("needs cudnn (9.1.0.@)", "cannot upgrade to 9.1.0.@", f"bad digest {'a' * 62}@", f"at {'a' * 38}@"),
                *("404 for https://example.invalid/a?version=@", "bad magic b'\\x@\\x50'", "no node /layer@/conv"),
                *("no file /data/set@/a.png", "no /opt/sdk@/lib", "no ccache@.so", "Key at 0x0000@"),
            )
        ),
        ("assert 0x7f00000000@ == 0", "10", "20"),
    ],
)
def test_substance(text, one, other):
    assert mask_noise(text.replace("@", one)) != mask_noise(text.replace("@", other))


@pytest.mark.parametrize(
    "text",
    [
        *("(pid @)", "DataLoader worker (pid(s) 1@, 2@) exited", "PID: 1@", "Killed process 1@ (cc1plus)"),
        *("It is held by process @", "==1@==ERROR: a", "run.sh: line @:  8@ Segmentation fault      python a.py"),
        *("sh: @: nvcc: not found", "./configure: line @: bad", "dyld[1@]: Library not loaded", "worker 'gw@' crashed"),
        *("<A object at 0x7f01234567@>", "on address 0x6020000000@ at pc 0x55aa00@", "a.cc:(.text+0x@): undefined"),
        *("frame #1: f() + 0x@ (0x7f01234567@ in a.so)", "HTTPConnectionPool(host='a', port=80@)", "127.0.0.1:80@"),
        *("example.com:80@", "failed to listen on any local network address. port: 295@", "dial tcp 10.0.0.@: refused"),
        *("curl: (28) Operation timed out after 100@ milliseconds with 0 bytes", "= 1 failed, 2 passed in 1.@s ="),
        *("Ran 3 tests in 0.@s", "[  FAILED  ] Png.Reads (@ ms)", "--- FAIL: TestA (0.@s)", "[@/99] Building a.o"),
        *("2027-01-05 10:11:@,123 ERROR a", "E0105 10:11:@.123456 1@ a.cc:@] bad", "Mon, 05 Jan 2027 10:11:@ GMT"),
        *("/tmp/tmpabcdef@/a.png", "/tmp/ccAbCd@.o", "/home/user@/demo/a.png", "/tmp/pytest-of-me/pytest-@/t0/a.png"),
        *("https://example.invalid/a?X-Amz-Signature=ab@&sig=@", f"Command docker exec -t {'a' * 62}@ /exec failed"),
        *("a.cpp:@:@: error", "a.cpp(@,@): error", 'File "a", line @', "CMakeLists.txt:@ (message)", "a.h, line @"),
    ],
)
def test_noise(text):
    assert mask_noise(text.replace("@", "14")) == mask_noise(text.replace("@", "32"))


@pytest.mark.parametrize(
    "log",
    [
        "decoding with @ channels\nSegmentation fault\n",
        "error: no tags\nthe table has @ rows\nthat is all\n[wheelkiln] exit status 1\n",
        "error: no tags\n+ ./check\nthe table has @ rows\n[wheelkiln] exit status 1\n",
    ],
)
def test_numbers_count_in_the_lines_beside_a_failure(news, log):
    assert news(log.replace("@", "3"), log.replace("@", "3")) == []
    assert news(log.replace("@", "3"), log.replace("@", "4"))
