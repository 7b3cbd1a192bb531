import json
import os
import subprocess

import numpy as np
import pytest
import torch

from heartmesh.geometry import losses
from heartmesh.geometry.fields import tensor
from support.data import ROOT
from support.shapes import sphere

OCTAHEDRON = np.vstack([np.eye(3), -np.eye(3)])
OCTAHEDRON_FACES = np.array([[0, 1, 2], [1, 3, 2], [3, 4, 2], [4, 0, 2], [1, 0, 5], [3, 1, 5], [4, 3, 5], [0, 4, 5]])


def test_chamfer_of_a_small_shift_is_twice_its_l1_length():
    points = tensor(sphere(50)[0])
    assert losses.chamfer(points, points + torch.tensor([0.01, -0.02, 0.03])).item() == pytest.approx(0.12, rel=1e-4)


def test_chamfer_takes_the_nearest_point_in_the_l1_norm():
    others = torch.tensor([[1.0, 1, 1], [2, 0, 0]])
    assert losses.chamfer(torch.zeros(1, 3), others).item() == pytest.approx(2 + 2.5)


@pytest.mark.parametrize(("sign", "expected"), [(1, 0), (-1, 2)])
def test_normal_consistency_is_signed(sign, expected):
    points = tensor(sphere()[0])
    assert losses.normal_consistency(points, points, 1.1 * points, sign * points) == pytest.approx(expected, abs=1e-6)


def test_the_regularisers_of_an_octahedron_under_expansion():
    terms, points = losses.Regularisers.of(OCTAHEDRON_FACES), tensor(3 * OCTAHEDRON)
    assert terms.edge(points).item() == pytest.approx(18)
    assert terms.laplacian(points).item() == pytest.approx(3)
    assert terms.face_normal(points).item() == pytest.approx(1 - 1 / 3)
    assert losses.vertex_normals(points, terms.faces).numpy() == pytest.approx(OCTAHEDRON)


@pytest.mark.skipif("HEARTMESH_PYTORCH3D_PYTHON" not in os.environ, reason="HEARTMESH_PYTORCH3D_PYTHON is not set")
def test_every_shared_term_equals_pytorch3d(tmp_path):
    (points, faces), rng = sphere(600), np.random.default_rng(0)
    a, b = (tensor(points * scale + rng.normal(0, 0.01, points.shape)) for scale in ([1, 1, 1], [1.2, 0.9, 1.1]))
    np.savez(tmp_path / "mesh.npz", points=a.numpy(), faces=faces, others=b.numpy())
    script = ROOT / "Testing/support/pytorch3d_oracle.py"
    theirs = json.loads(
        subprocess.check_output([os.environ["HEARTMESH_PYTORCH3D_PYTHON"], "-I", script, tmp_path / "mesh.npz"])
    )
    terms = losses.Regularisers.of(faces)
    a_normals, b_normals = (losses.vertex_normals(each, terms.faces) for each in (a, b))
    ours = {
        "chamfer": losses.chamfer(a, b),
        # pytorch3d sums the two directions and ignores the sign. No normals are opposed here.
        "unsigned_normal": 2 * losses.normal_consistency(a, a_normals, b, b_normals),
        "edge": terms.edge(a),
        "face_normal": terms.face_normal(a),
        "laplacian": terms.laplacian(a),
    }
    assert {name: value.item() for name, value in ours.items()} == pytest.approx(theirs, rel=1e-4)
