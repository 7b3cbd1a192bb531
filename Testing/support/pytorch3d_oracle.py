"""Prints pytorch3d's values of the losses for the mesh in an .npz file. It runs in pytorch3d's own Python."""

import json
import sys

import numpy as np
import torch
from pytorch3d import loss
from pytorch3d.structures import Meshes

points, faces, others = (torch.tensor(np.load(sys.argv[1])[name]) for name in ("points", "faces", "others"))
mesh, other_mesh = Meshes([points], [faces]), Meshes([others], [faces])
normals = {"x_normals": mesh.verts_normals_padded(), "y_normals": other_mesh.verts_normals_padded()}
values = {
    "chamfer": loss.chamfer_distance(points[None], others[None], norm=1)[0],
    "unsigned_normal": loss.chamfer_distance(points[None], others[None], **normals)[1],
    "edge": loss.mesh_edge_loss(mesh),
    "face_normal": loss.mesh_normal_consistency(mesh),
    "laplacian": loss.mesh_laplacian_smoothing(mesh, method="uniform"),
}
print(json.dumps({name: float(value) for name, value in values.items()}))
