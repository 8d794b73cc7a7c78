import importlib.util

import torch

torch.ops.load_library(importlib.util.find_spec("legacy._ops").origin)
checksum = torch.ops.legacy.checksum
