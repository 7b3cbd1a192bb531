"""The tissues of a training anatomy, and how each may look on CT and on bright-blood MR."""

import numpy as np

from heartmesh.core.anatomy import AORTA, LA, LV, MYOCARDIUM, PULMONARY_ARTERY, RA, RV
from heartmesh.core.volume import Array

# 0 is air, and 1 to 7 are the structures.
(
    WALL, HEART_FAT, FAT, MUSCLE, LUNG, LIVER, ORGAN, STOMACH, MARROW, BONE, PULMONARY_VEIN, SUPERIOR_CAVA,
    INFERIOR_CAVA, LV_TRABECULAE, RV_TRABECULAE, AIRWAY, LUNG_VESSEL, SOFT_TISSUE, CORONARY, CALCIUM, CAVA_LEAD,
    RA_LEAD, RV_LEAD, COUNT,
) = range(8, 32)  # fmt: skip

STRUCTURE_OF = np.zeros(COUNT, np.uint8)
STRUCTURE_OF[:8] = range(8)
STRUCTURE_OF[[LV_TRABECULAE, RV_TRABECULAE, RA_LEAD, RV_LEAD]] = LV, RV, RA, RV
LEADS = {SUPERIOR_CAVA: CAVA_LEAD, RA: RA_LEAD, RV: RV_LEAD}
"""Every anatomy has a pacemaker lead and calcium. In most images they take the value of the tissue around them."""


def ct_contrast(rng: np.random.Generator) -> tuple[Array, Array]:
    """Each tissue's mean in HU, and the strength of its texture."""
    u = rng.uniform
    mean, texture = np.zeros(COUNT, np.float32), np.full(COUNT, u(0, 20), np.float32)
    muscle, fat = u(30, 65), u(-125, -70)
    heart_muscle = u(45, 120)
    left = heart_muscle + np.exp(u(np.log(45), np.log(450)))
    washed_out = u(30, heart_muscle + 30)  # by the saline that follows the contrast in coronary CT
    rights = left * u(0.85, 1.15), left * u(1, 2.8), u(heart_muscle - 10, left), washed_out
    right = rng.choice(rights, p=[0.33, 0.35, 0.2, 0.12])
    mean[[0, AIRWAY, LUNG]] = -1000, -950, u(-900, -680)
    mean[[MYOCARDIUM, WALL]] = heart_muscle, heart_muscle * u(0.4, 1)
    mean[[LA, LV, AORTA, PULMONARY_VEIN]] = left * rng.normal(1, 0.04, 4)
    mean[[RA, RV, PULMONARY_ARTERY]] = right * rng.normal(1, [0.14, 0.06, 0.07])
    mean[[SUPERIOR_CAVA, INFERIOR_CAVA]] = right * np.exp(u(-0.1, 1.6) * (rng.random() < 0.7)), u(20, min(right, 200))
    mean[[FAT, HEART_FAT, MUSCLE, SOFT_TISSUE]] = fat, fat + u(0, 130) * (rng.random() < 0.4), muscle, u(-40, 60)
    mean[[LIVER, ORGAN, STOMACH]] = u(35, 130), u(40, 170), rng.choice([u(0, 70), u(-900, 200)], p=[0.75, 0.25])
    mean[[MARROW, BONE, LUNG_VESSEL]] = u(80, 300), u(250, 800), u(-500, 100)
    mean[[CORONARY, CALCIUM]] = u(-60, left), u(400, 1300) if rng.random() < 0.3 else mean[WALL]
    _mix_trabeculae(mean, rng)
    mean[list(LEADS.values())] = u(1500, 3000) if rng.random() < 0.1 else mean[list(LEADS)]
    if rng.random() < 0.6:  # contrast from the arm has not yet mixed with blood from below
        texture[[RA, SUPERIOR_CAVA, RV]] = right * u(0, 0.6) * np.array([1, 1, u(0, 0.35)])
    texture[list(LEADS.values())] = texture[list(LEADS)]
    texture[[LUNG, MARROW, STOMACH]] = u(10, 70, 3)
    return mean, texture


def mr_contrast(rng: np.random.Generator) -> tuple[Array, Array]:
    """Each tissue's mean, with blood near 1, and the strength of its texture."""
    u = rng.uniform
    mean, texture = np.zeros(COUNT, np.float32), u(0, 0.08, COUNT).astype(np.float32)
    heart_muscle = u(0.2, 0.65)
    fat = rng.choice([u(0.05, 0.35), u(0.35, 1.3)], p=[0.65, 0.35])
    mean[[AIRWAY, LUNG, LUNG_VESSEL]] = 0.02, u(0.02, 0.15), u(0.2, 0.8)
    mean[[MYOCARDIUM, WALL]] = heart_muscle, heart_muscle * u(0.6, 1.15)
    mean[[LA, LV, AORTA]] = rng.normal(1, 0.05, 3)
    mean[[RA, RV, PULMONARY_ARTERY]] = u(0.8, 1.08) * rng.normal(1, 0.05, 3)
    mean[[PULMONARY_VEIN, SUPERIOR_CAVA, INFERIOR_CAVA]] = u(0.65, 1.15), u(0.65, 1.1), u(0.55, 1)
    mean[[FAT, HEART_FAT, MUSCLE, SOFT_TISSUE]] = fat, fat * u(0.6, 1.3), heart_muscle * u(0.4, 1), u(0.15, 0.55)
    mean[[LIVER, ORGAN, STOMACH, MARROW, BONE]] = u(0.2, 0.65), u(0.25, 0.9), u(0.1, 1), u(0.08, 0.5), u(0.02, 0.2)
    mean[[CORONARY, CALCIUM]] = (fat + u(0.3, 1)) / 2, mean[WALL]
    _mix_trabeculae(mean, rng)
    mean[list(LEADS.values())] = mean[list(LEADS)] * (rng.random() > 0.03)
    texture[[0, LUNG]] = 0, u(0, 0.04)
    return mean, texture


def _mix_trabeculae(mean: Array, rng: np.random.Generator) -> None:
    share = rng.uniform(0.1, 1, 2)
    mean[[LV_TRABECULAE, RV_TRABECULAE]] = share * mean[MYOCARDIUM] + (1 - share) * mean[[LV, RV]]
