"""clang's offload bundles, written here as LLVM lays them out. tests/e2e/targets/check_hip.py reads clang's own."""

import importlib
import io
import random
import struct
import sys
import tracemalloc
import zlib

import pytest

from wheelkiln.wheel.gpu_code import read_gpu_code
from wheelkiln.wheel.image import Image, Span

ZLIB, ZSTD = 0, 1


def plain(*targets, code=b"code"):
    names = [b"host-x86_64-unknown-linux-gnu-", *(f"hipv4-amdgcn-amd-amdhsa--{each}".encode() for each in targets)]
    start = 32 + sum(24 + len(name) for name in names)
    entries = b"".join(struct.pack("<QQQ", start, len(code), len(name)) + name for name in names)
    return b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(names)) + entries + code


def compressed(bundle, version=2, method=ZLIB, level=1):
    zstd = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    data = importlib.import_module(zstd).compress(bundle) if method == ZSTD else zlib.compress(bundle, level)
    layout = "<4sHHII8x" if version == 2 else "<4sHHQQ8x"
    return struct.pack(layout, b"CCOB", version, method, struct.calcsize(layout) + len(data), len(bundle)) + data


def read(*bundles, alignment=4096):
    data = b"".join(each + bytes(-len(each) % alignment) for each in bundles)
    code = read_gpu_code(Image(io.BytesIO(b"before" + data + b"CCOB")), [], [Span(6, 6 + len(data))])
    return code.architectures, code.unread


@pytest.mark.parametrize("method", [ZLIB, ZSTD])
@pytest.mark.parametrize("version", [2, 3])
def test_compressed_bundles_are_read_beside_plain_ones(version, method):
    packed = compressed(plain("gfx1100", "gfx90a:xnack-", code=random.Random(1).randbytes(300_000)), version, method)
    assert read(packed) == ({"gfx1100", "gfx90a"}, set())
    assert read(plain("gfx942"), packed, plain("gfx11-generic")) == (
        {"gfx942", "gfx1100", "gfx90a", "gfx11-generic"},
        set(),
    )


def test_what_looks_like_a_bundle_inside_another_is_none():
    outer = plain("gfx942", code=b"CCOB" + plain("gfx900"))
    assert read(outer, compressed(outer, level=0)) == ({"gfx942"}, set())


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (compressed(plain("gfx90a"), version=4), "version 4"),
        (compressed(plain("gfx90a"), method=7), "compression method 7"),
        (compressed(plain("gfx90a"))[:-9], "truncated"),
        (compressed(plain("gfx90a")[:60]), "truncated"),
        (compressed(b"not a bundle" * 9), "corrupt"),
        (compressed(plain("gfx90a")).replace(b"\x78\x01", b"??"), "corrupt"),
        (plain("gfx90a")[:70], "truncated"),
        (plain("g" * 300), "corrupt"),
        (b"CCOB", "version 0"),
        (b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", 1 << 60), "more than 524288 entries"),
    ],
    ids=range(10),
)
def test_a_bundle_that_cannot_be_read_is_named(bad, words):
    architectures, (unread,) = read(plain("gfx942"), bad, alignment=1)
    assert architectures == {"gfx942"}
    assert words in unread


def test_a_section_with_no_bundle_or_too_many_is_named():
    assert read(b"HIPK") == (set(), {"GPU code in an unknown format"})
    assert read(*[plain()] * 16385, alignment=1)[1] == {"more than 16384 bundles"}


@pytest.mark.parametrize("method", [ZLIB, ZSTD])
def test_the_code_is_not_unpacked(method):
    bomb = compressed(plain("gfx942", code=bytes(16 << 20)), 3, method)
    tracemalloc.start()
    found, (_, peak) = read(bomb), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == ({"gfx942"}, set())
    assert peak < 2 << 20


def test_damage_raises_nothing_and_hides_no_later_bundle_in_silence():
    draw = random.Random(16)
    for _ in range(300):
        bundle = bytearray(compressed(plain("gfx90a"), draw.choice([2, 3]), draw.choice([ZLIB, ZSTD])))
        bundle[draw.choice([*range(4, 8), *range(32, len(bundle))])] = draw.randrange(256)
        assert "gfx942" in read(bundle, plain("gfx942"))[0]
