import torch

from scaled import _C, _plain

__all__ = ["_C", "crc32", "fail", "scale"]
crc32, fail, scale = _plain.crc32, torch.ops.scaled.fail, torch.ops.scaled.scale
