"""A label map and its landmarks to a conforming template with named faces."""

from typing import Any

import numpy as np

from heartmesh.core import anatomy
from heartmesh.core.anatomy import AORTA, INLET_TUBE, LA, LV, MYOCARDIUM, OUTLET_TUBE, RV
from heartmesh.core.mesh import Complex, compact
from heartmesh.core.volume import Volume
from heartmesh.geometry.extraction import voxel_faces
from heartmesh.geometry.remeshing import remesh
from heartmesh.wholeheart.template_labels import PLUGGED, PLUGS, TemplateRecipe, template_labels

_INTERFACES = {
    **{tuple(sorted(pair)): name for name, pair in anatomy.VALVES.items()},
    **{(PLUGGED[name], plug): name for name, plug in PLUGS.items()},
    (MYOCARDIUM, LV): "lv_endocardium",
    (MYOCARDIUM, RV): "rv_septum",
    (MYOCARDIUM, LA): "mitral_annulus",
    (MYOCARDIUM, AORTA): "aortic_annulus",
}
# Any other face is named after its lower region.
_WALLS = {
    **{value: f"{name}_wall" for name, value in anatomy.STRUCTURES.items()},
    MYOCARDIUM: "lv_epicardium",
    RV: "rv_free_wall",
    INLET_TUBE: "inlet_tube",
    OUTLET_TUBE: "outlet_tube",
}
_FACE_NAMES = list(dict.fromkeys([*_INTERFACES.values(), *_WALLS.values()]))


def build_template(labels: Volume, landmarks: dict[str, Any], recipe: TemplateRecipe) -> Complex:
    points, faces, sides = voxel_faces(template_labels(labels, landmarks, recipe))
    real = sides[:, 0] <= OUTLET_TUBE  # not between a plug and the outside
    pairs, pair_numbers = np.unique(sides[real], axis=0, return_inverse=True)
    ids = [1 + _FACE_NAMES.index(_INTERFACES.get((a, b), _WALLS[a])) for a, b in pairs.tolist()]
    kinds, kind_numbers = np.unique(np.c_[np.where(pairs > OUTLET_TUBE, 0, pairs), ids], axis=0, return_inverse=True)
    patches = kind_numbers.ravel()[pair_numbers.ravel()]
    points, faces, patches = remesh(*compact(points, faces[real]), patches, recipe.edge_mm)
    names = {key: _FACE_NAMES[key - 1] for key in np.unique(ids).tolist()}
    return Complex(points.astype(np.float32), faces, kinds[patches, :2], kinds[patches, 2], names)
