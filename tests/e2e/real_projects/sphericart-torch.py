import math

import sphericart.torch
import torch

torch.manual_seed(0)
points = torch.nn.functional.normalize(torch.randn(8, 3, dtype=torch.float64))
found = sphericart.torch.SphericalHarmonics(1).compute(points)
torch.testing.assert_close(found[:, 1:], math.sqrt(3 / (4 * math.pi)) * points[:, [1, 2, 0]])
