"""The parts that can be exported: their regions, and what their faces are to a fibre rule and to FEniCSx."""

from dataclasses import dataclass, field

from heartmesh.core import anatomy
from heartmesh.core.anatomy import AORTA, INLET_TUBE, LA, LV, MYOCARDIUM, OUTLET_TUBE, PULMONARY_ARTERY, RA, RV
from heartmesh.core.ventricles import RV_WALL

POOL_NAMES = {value: name for name, value in anatomy.STRUCTURES.items() if value != MYOCARDIUM}
LININGS = {pool: f"{name}_inner" for pool, name in POOL_NAMES.items()}
"""The faces of `whole-heart` that blood wets. Those that face away from it are `OUTSIDES`, and its ends `RIMS`."""
OUTSIDES = {pool: f"{name}_outer" for pool, name in POOL_NAMES.items()}
RIMS = {opening: f"{opening.removesuffix('_cap')}_rim" for opening in anatomy.OPENINGS}
VALVE_RIMS = {valve: valve.replace("valve", "rim") for valve in anatomy.VALVES}


@dataclass(frozen=True)
class Wall:
    """The names of a wall's faces, by their role. `mitral` is the one from which the apex is farthest."""

    left: tuple[str, ...]
    right: tuple[str, ...]
    outer: tuple[str, ...]
    base: tuple[str, ...]
    mitral: str
    muscle: tuple[int, ...]
    """The regions that have a helix."""


@dataclass(frozen=True)
class Part:
    """`markers` gives the names that FEniCSx's cardiac packages expect. Any other face keeps its own."""

    job: str
    regions: dict[int, str]
    wall: Wall | None = None
    markers: dict[str, str] = field(default_factory=dict)


PARTS = {
    "lv-wall": Part(
        "whole-heart",
        {MYOCARDIUM: "myocardium", INLET_TUBE: "inlet_tube", OUTLET_TUBE: "outlet_tube"},
        Wall(("inner",), (), ("outer",), ("mitral_rim", "aortic_rim"), "mitral_rim", anatomy.LV_WALL),
        {"inner": "ENDO", "outer": "EPI", "mitral_rim": "BASE", "aortic_rim": "BASE"},
    ),
    "whole-heart": Part(
        "whole-heart",
        {MYOCARDIUM: "myocardium"} | {pool: f"{name}_wall" for pool, name in POOL_NAMES.items() if pool != LV},
        Wall(
            (LININGS[LV], LININGS[LA], LININGS[AORTA]),
            (LININGS[RV], LININGS[RA], LININGS[PULMONARY_ARTERY]),
            tuple(OUTSIDES.values()),
            tuple(RIMS.values()),
            LININGS[LA],
            (MYOCARDIUM, RV),
        ),
    ),
    "left-heart-blood": Part("whole-heart", {pool: POOL_NAMES[pool] for pool in (LA, LV, AORTA)}),
    "right-heart-blood": Part("whole-heart", {pool: POOL_NAMES[pool] for pool in (RA, RV, PULMONARY_ARTERY)}),
    "biventricle": Part(
        "biventricle",
        {MYOCARDIUM: "myocardium", RV_WALL: "rv_wall"},
        Wall(
            ("lv_endocardium",),
            ("rv_endocardium",),
            ("epicardium",),
            tuple(VALVE_RIMS.values()),
            "mitral_rim",
            (MYOCARDIUM, RV_WALL),
        ),
        {"lv_endocardium": "LV", "rv_endocardium": "RV", "epicardium": "EPI"}
        | {"mitral_rim": "MV", "aortic_rim": "AV", "tricuspid_rim": "TV", "pulmonary_rim": "PV"},
    ),
}
