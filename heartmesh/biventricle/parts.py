"""The parts of the biventricular mesh that fitting and measuring refer to."""

from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from heartmesh.core.anatomy import LV, MYOCARDIUM, RV
from heartmesh.core.contours import Kind
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array
from heartmesh.geometry.surfaces import edges, unit

LV_VALVES, RV_VALVES = ("mitral_valve", "aortic_valve"), ("tricuspid_valve", "pulmonary_valve")
_RIMS = {
    Kind.MITRAL_VALVE: "mitral_valve",
    Kind.AORTIC_VALVE: "aortic_valve",
    Kind.TRICUSPID_VALVE: "tricuspid_valve",
    Kind.PULMONARY_VALVE: "pulmonary_valve",
    Kind.RV_INSERTION: "rv_septum",
}


class Parts:
    """Triangles face out of their pool, or out of the LV as a whole. Directions are those of the mean heart."""

    def __init__(self, template: Complex) -> None:
        self.template, self.mean = template, template.points.astype(float)
        self.lv, self.epicardium, self.rv = (template.outward(each)[1] for each in ((LV,), (MYOCARDIUM, LV), (RV,)))
        self.muscle = template.outward([MYOCARDIUM])[1]
        self.lv_valves, self.rv_valves = self.faces(*LV_VALVES), self.faces(*RV_VALVES)
        self.surfaces = {
            (Kind.LV_ENDO, Kind.LV_OPENING): self.lv,
            (Kind.LV_EPI, Kind.SEPTUM): self.epicardium,
            (Kind.RV_FREE_WALL,): self.faces("rv_free_wall", *RV_VALVES),
            (Kind.RV_ENDO,): self.rv,
        }
        self.rims = {kind: self.outline(name) for kind, name in _RIMS.items()}
        self.base = self.mean[self.vertices("mitral_valve")].mean(0)
        lining = self.mean[self.vertices("lv_endocardium")]
        self.apex = lining[np.argsort(np.linalg.norm(lining - self.base, axis=1))[-12:]].mean(0)
        self.up = unit(self.base - self.apex)
        towards_septum = self.mean[self.vertices("rv_septum")].mean(0) - self.apex
        self.septal = unit(towards_septum - self.up * (towards_septum @ self.up))
        self.anterior = np.cross(self.up, self.septal)
        self.anterior *= np.sign(self.anterior @ (self.mean[self.vertices("pulmonary_valve")].mean(0) - self.apex))

    def faces(self, *names: str) -> Array:
        return self.template.faces[self.template.named(*names)]

    def vertices(self, *names: str) -> Array:
        return np.unique(self.faces(*names))

    def outline(self, *names: str) -> Array:
        """The edges around the named faces."""
        pairs, numbers = edges(self.faces(*names))
        return pairs[np.bincount(numbers.ravel()) == 1]

    def fade(self, names: tuple[str, ...], over_mm: float) -> Array:
        """For every vertex: 0 off the named faces and on their outline, rising smoothly to 1 within them."""
        inside, weights = self.vertices(*names), np.zeros(len(self.mean))
        distance = cKDTree(self.mean[np.unique(self.outline(*names))]).query(self.mean[inside])[0]
        weights[inside] = np.sin(np.pi / 2 * np.minimum(distance / over_mm, 1)) ** 2
        return weights

    @cached_property
    def height(self) -> Array:
        """Each vertex's place along the LV's long axis: 0 at the pool's apex and 1 at the mitral valve."""
        return (self.mean - self.apex) @ self.up / np.linalg.norm(self.base - self.apex)

    @cached_property
    def radial(self) -> Array:
        """Each vertex's offset from the long axis."""
        return self.mean - self.apex - np.outer(self.height, self.base - self.apex)
