"""Holds on Linux too, where torch itself turns the exceptions into Python's."""

import zlib

import scaled
import torch


def expect(kind, words, function, *arguments):
    try:
        function(*arguments)
    except kind as error:
        message = str(error)
    else:
        raise AssertionError(f"no {kind.__name__} for {arguments}")
    assert words in message, message


values, integers = torch.tensor([1.0, -2.0]), torch.tensor([1])
for _ in range(200):
    expect(RuntimeError, "scale needs floats, not é", scaled.scale, integers, 2.0)
assert integers._use_count() == 1
expect(ValueError, "invalid", scaled.fail, values, 0)
expect(IndexError, "outside", scaled.fail, values, 1)
expect(MemoryError, "alloc", scaled.fail, values, 2)
expect(RuntimeError, "nknown exception", scaled.fail, values, 3)
expect(RuntimeError, "x" * 5000, scaled.fail, values, 4)
expect(RuntimeError, "API call failed", scaled.fail, values, 5)
assert scaled.scale(values, 1.5).tolist() == [1.5, -3.0]
assert scaled.threads() == 2
assert scaled.crc32(b"kiln") == zlib.crc32(b"kiln")
