"""An adaptive octree over clustered points, and its interaction lists, with boxtree.
Dozens of generated kernels scan arrays of structs, reallocate as the tree grows, and count with atomics."""

import hashlib

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from boxtree import TreeBuilder
from boxtree.traversal import FMMTraversalBuilder
from pytools import obj_array

ctx = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(ctx)
points = np.random.default_rng(19).standard_normal((3, 3000), np.float32)
particles = obj_array.new_1d([cla.to_device(queue, axis) for axis in points])
tree, _ = TreeBuilder(ctx)(queue, particles, max_particles_in_box=30)
traversal, _ = FMMTraversalBuilder(ctx)(queue, tree)
tree, neighbours = tree.get(queue), traversal.get(queue).neighbor_source_boxes_lists

misplaced = int((np.sort(tree.user_source_ids) != np.arange(points.shape[1])).sum())
for box in range(tree.nboxes):
    inside = points[:, tree.user_source_ids[tree.box_source_starts[box] :][: tree.box_source_counts_cumul[box]]]
    low, high = tree.get_box_extent(box)
    misplaced += int((np.abs(inside.T - np.clip(inside.T, low, high)) > 1e-5).sum())
digest = hashlib.sha256(tree.user_source_ids.tobytes() + neighbours.tobytes()).hexdigest()[:16]
print(f"ok {digest}" if not misplaced and tree.nboxes > 100 else f"WRONG {misplaced}")
