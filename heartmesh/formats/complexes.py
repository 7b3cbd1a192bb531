"""A complex as plain arrays, for files that must be read without VTK."""

import hashlib
from typing import Any

import numpy as np

from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array


def complex_to_arrays(mesh: Complex) -> tuple[dict[str, Array], dict[str, Any]]:
    numbers = {name: getattr(mesh, name).astype(np.int32) for name in ("faces", "sides", "face_ids")}
    return {"points": mesh.points.astype(np.float32), **numbers}, {"names": [*mesh.face_names.items()]}


def complex_from_arrays(arrays: dict[str, Array], facts: dict[str, Any]) -> Complex:
    faces, sides, face_ids = (arrays[name].astype(np.int64) for name in ("faces", "sides", "face_ids"))
    return Complex(arrays["points"], faces, sides, face_ids, dict(facts["names"]))


def template_hash(template: Complex) -> str:
    arrays = (template.points.astype("<f4"), template.faces.astype("<i4"), template.sides.astype("<i4"))
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()
