"""torch-cluster's sdist has no tests, so its operators are compared with plain torch."""

import torch
import torch_cluster

torch.manual_seed(0)
points, queries = torch.rand(200, 3), torch.rand(20, 3)
distances = torch.cdist(queries, points)


def pairs(edges):
    return set(map(tuple, edges.t().tolist()))


nearest = distances.topk(5, largest=False).indices
assert pairs(torch_cluster.knn(points, queries, 5)) == {(i, j) for i, row in enumerate(nearest.tolist()) for j in row}
within = torch_cluster.radius(points, queries, 0.2, max_num_neighbors=200)
assert pairs(within) == pairs((distances < 0.2).nonzero().t())

farthest = [0]
while len(farthest) < 10:
    farthest.append(torch.cdist(points, points[farthest]).min(1).values.argmax().item())
assert torch_cluster.fps(points, ratio=0.05, random_start=False).tolist() == farthest

voxels = torch_cluster.grid_cluster(points, torch.full((3,), 0.5), torch.zeros(3), torch.full((3,), 0.999))
assert voxels.tolist() == ((points >= 0.5) * torch.tensor([1, 2, 4])).sum(1).tolist()

ring = torch.arange(6)
walks = torch_cluster.random_walk(ring, (ring + 1) % 6, ring, walk_length=3)
assert walks.tolist() == [[(start + step) % 6 for step in range(4)] for start in range(6)]
