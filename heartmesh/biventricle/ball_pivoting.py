"""The paper's own mesh of the dense cloud. It is neither closed nor the same from patient to patient."""

import numpy as np

from heartmesh.core.errors import Refusal
from heartmesh.core.mesh import Surface
from heartmesh.core.ventricles import SURFACES, Frame

_RADIUS_MM = 4.0


def ball_pivoting(frame: Frame) -> Surface:
    try:
        import pymeshlab
    except ImportError as error:
        raise Refusal("Ball pivoting needs pymeshlab.", "Install it with `pip install pymeshlab` (GPL-3).") from error
    faces = []
    for value in range(1, len(SURFACES) + 1):
        chosen, meshes = np.flatnonzero(frame.cloud_classes == value), pymeshlab.MeshSet()
        meshes.add_mesh(pymeshlab.Mesh(frame.cloud[chosen].astype(float)))
        meshes.generate_surface_reconstruction_ball_pivoting(ballradius=pymeshlab.PureValue(_RADIUS_MM), clustering=30)
        faces.append(chosen[meshes.current_mesh().face_matrix()])
    ids = np.repeat(range(1, len(faces) + 1), [*map(len, faces)])
    return Surface(frame.cloud, np.vstack(faces), ids, dict(enumerate(SURFACES, 1)))
