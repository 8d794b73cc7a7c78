import probe
import torch

assert probe.answer() == 42
assert torch.is_whole()
