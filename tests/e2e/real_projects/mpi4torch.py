import mpi4torch
import torch

world = mpi4torch.COMM_WORLD
values = torch.arange(3.0, requires_grad=True)
total = world.Allreduce(values, mpi4torch.MPI_SUM)
total.sum().backward()
assert (world.size, total.tolist(), values.grad.tolist()) == (1, [0, 1, 2], [1, 1, 1])
