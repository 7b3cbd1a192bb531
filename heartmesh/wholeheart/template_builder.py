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


def build_template(labels: Volume, landmarks: dict[str, Any], recipe: TemplateRecipe) -> Complex:
    cleaned = template_labels(labels, landmarks, recipe)
    return named_complex(cleaned, OUTLET_TUBE, _INTERFACES, _WALLS, recipe.edge_mm)


def named_complex(
    labels: Volume, last_region: int, interfaces: dict[Any, str], walls: dict[int, str], edge_mm: float
) -> Complex:
    """The remeshed faces of a clean label map. Labels above `last_region` are plugs, which only name faces.

    A face takes its name from its pair of labels in `interfaces`, or else from its lower label in `walls`.
    """
    names = list(dict.fromkeys([*interfaces.values(), *walls.values()]))
    points, faces, sides = voxel_faces(labels)
    real = sides[:, 0] <= last_region
    pairs, pair_numbers = np.unique(sides[real], axis=0, return_inverse=True)
    ids = [1 + names.index(interfaces.get((a, b), walls[a])) for a, b in pairs.tolist()]
    kinds, kind_numbers = np.unique(np.c_[np.where(pairs > last_region, 0, pairs), ids], axis=0, return_inverse=True)
    patches = kind_numbers.ravel()[pair_numbers.ravel()]
    points, faces, patches = remesh(*compact(points, faces[real]), patches, edge_mm)
    used = {key: names[key - 1] for key in np.unique(ids).tolist()}
    return Complex(points.astype(np.float32), faces, kinds[patches, :2], kinds[patches, 2], used)
