import torch

from scaled import _C, _plain

__all__ = ["_C", "crc32", "fail", "scale", "threads"]
crc32, threads = _plain.crc32, _plain.threads
fail, scale = torch.ops.scaled.fail, torch.ops.scaled.scale
