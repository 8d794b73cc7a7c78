import torch
from torch_sparse_solve import solve

torch.manual_seed(0)
matrix = torch.rand(2, 6, 6, dtype=torch.float64) + 6 * torch.eye(6)
right = torch.rand(2, 6, 3, dtype=torch.float64)
torch.testing.assert_close(solve(matrix.to_sparse(), right), torch.linalg.solve(matrix, right))
