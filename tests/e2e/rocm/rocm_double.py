"""A pytest plugin that makes torch look like ROCm's, with the double as its GPU. Its tensors stay on the CPU."""

import ctypes
import os

import torch

# Global, and before kiln_image, so that the double's versions of torch's device functions are the ones found.
DOUBLE = ctypes.CDLL(os.environ["ROCM_DOUBLE"], ctypes.RTLD_GLOBAL)


def _to(tensor, target, to=torch.Tensor.to):
    return tensor.clone() if str(target).startswith("cuda") else to(tensor, target)


torch.Tensor.to = _to
torch.version.cuda, torch.version.hip = None, "7.1"
torch.cuda.is_available = lambda: True
torch.cuda.current_device = lambda: 0
torch.cuda.device_count = lambda: 2
