import torch
import torchsort

ranks = torchsort.soft_rank(torch.tensor([[30.0, 10.0, 20.0]]), regularization_strength=0.1)
assert ranks.tolist() == [[3, 1, 2]], ranks
