import os
from pathlib import Path

import torch

torch.ops.load_library(Path(__file__).with_name("ops.pyd" if os.name == "nt" else "ops.so"))
channels_first = torch.ops.tiny.channels_first
