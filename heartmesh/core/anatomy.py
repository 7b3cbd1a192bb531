"""The structures of the whole heart, with their label values and colours."""

import re

MYOCARDIUM, LA, LV, RA, RV, AORTA, PULMONARY_ARTERY = range(1, 8)
# The thin tubes of the thick-wall LV are regions of the template, but never labels.
INLET_TUBE, OUTLET_TUBE = 8, 9

STRUCTURES = {
    "myocardium": MYOCARDIUM,
    "la": LA,
    "lv": LV,
    "ra": RA,
    "rv": RV,
    "aorta": AORTA,
    "pulmonary_artery": PULMONARY_ARTERY,
}
TITLES = {
    MYOCARDIUM: "LV myocardium",
    LA: "Left atrium",
    LV: "Left ventricle",
    RA: "Right atrium",
    RV: "Right ventricle",
    AORTA: "Aorta",
    PULMONARY_ARTERY: "Pulmonary artery",
}
COLOURS = {
    MYOCARDIUM: (214, 96, 77),
    LA: (240, 170, 60),
    LV: (225, 60, 140),
    RA: (90, 190, 130),
    RV: (70, 140, 225),
    AORTA: (240, 225, 90),
    PULMONARY_ARTERY: (160, 120, 230),
}
CHAMBERS = (LA, LV, RA, RV)
VESSELS = (AORTA, PULMONARY_ARTERY)
POOLS = CHAMBERS + VESSELS
LV_WALL = (MYOCARDIUM, INLET_TUBE, OUTLET_TUBE)
VALVES = {
    "mitral_valve": (LA, LV),
    "tricuspid_valve": (RA, RV),
    "aortic_valve": (LV, AORTA),
    "pulmonary_valve": (RV, PULMONARY_ARTERY),
}
# The flat ends through which blood enters or leaves the model, and the pool behind each.
OPENINGS = {
    "aorta_cap": AORTA,
    "pulmonary_artery_cap": PULMONARY_ARTERY,
    "superior_vena_cava": RA,
    "inferior_vena_cava": RA,
    "left_superior_pulmonary_vein": LA,
    "left_inferior_pulmonary_vein": LA,
    "right_superior_pulmonary_vein": LA,
    "right_inferior_pulmonary_vein": LA,
}
_FILLER = {"the", "of", "heart", "blood", "cavity", "pool", "bloodpool"}
_NAMES = {
    MYOCARDIUM: (
        "myocardium",
        "myo",
        "lv myo",
        "lv myocardium",
        "left ventricle myocardium",
        "left ventricular myocardium",
    ),
    LA: ("la", "left atrium"),
    LV: ("lv", "left ventricle"),
    RA: ("ra", "right atrium"),
    RV: ("rv", "right ventricle"),
    AORTA: ("aorta", "ao", "ascending aorta"),
    PULMONARY_ARTERY: ("pa", "pulmonary artery", "pulmonary trunk"),
}


def structure_named(name: str) -> int | None:
    """The structure that a name such as `LV`, `left ventricle of heart` or `heart_atrium_right` stands for."""
    words = set(re.split(r"[\W_]+", name.lower())) - _FILLER - {""}
    return next((value for value, names in _NAMES.items() if any(words == set(n.split()) for n in names)), None)
