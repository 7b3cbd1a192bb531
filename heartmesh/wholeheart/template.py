"""Loading a template, and checking one that a user brings."""

from copy import deepcopy
from pathlib import Path

import numpy as np

from heartmesh.core import anatomy
from heartmesh.core.errors import Refusal
from heartmesh.core.kept import kept
from heartmesh.core.mesh import Complex
from heartmesh.core.resources import TEMPLATE
from heartmesh.formats.meshes import read_complex
from heartmesh.geometry.intersection import intersecting_faces
from heartmesh.geometry.surfaces import is_closed_manifold


def load_template(path: Path | None = None) -> Complex:
    """The shipped template, or a user's."""
    return deepcopy(_kept(path or TEMPLATE))  # results share its arrays, and their users may change those


@kept
def _kept(path: Path) -> Complex:
    template = read_complex(path)
    if path != TEMPLATE.resolve():
        check_template(template)
    return template


def check_template(template: Complex) -> None:
    remedy = "docs/template.md says what a template needs."
    if template.sides.min() < 0 or template.sides.max() > anatomy.OUTLET_TUBE or not np.isfinite(template.points).all():
        raise Refusal("The template has labels outside 0 to 9, or points that are not numbers.", remedy)
    for name, value in anatomy.STRUCTURES.items():
        faces = template.outward([value])[1]
        if not len(faces) or not is_closed_manifold(faces) or template.surface([value]).volume_ml <= 0:
            raise Refusal(f"The template's {name} is missing, open, pinched or inside out.", remedy)
    if not (np.sort(template.sides) == (anatomy.MYOCARDIUM, anatomy.LV)).all(1).any():
        raise Refusal("The template's myocardium and LV share no triangles.", remedy)
    if not 150 < (volume_ml := template.surface(anatomy.CHAMBERS).volume_ml) < 1200:
        raise Refusal(f"The template's chambers hold {volume_ml:.3g} ml.", "Scale it to an adult's, in millimetres.")
    if count := len(intersecting_faces(template.points, template.faces)):
        raise Refusal(f"The template has {count} intersecting faces.", remedy)
