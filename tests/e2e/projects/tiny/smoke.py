import tiny
import torch

image = torch.arange(24).reshape(2, 4, 3)
assert torch.equal(tiny.channels_first(image), image.permute(2, 0, 1)), "wrong layout"
