"""Which label of a view is the LV pool, the myocardium and the RV."""

import re
from collections.abc import Sequence

import numpy as np

from heartmesh.core.anatomy import LV, MYOCARDIUM, RV
from heartmesh.core.errors import Refusal
from heartmesh.core.ventricles import RV_WALL
from heartmesh.core.volume import Array
from heartmesh.formats.labels import Table
from heartmesh.formats.views import View

_MOST_VALUES = 24
_MUSCLE, _RIGHT, _LEFT = r"myo|wall|epi", r"\brv|right.?ventric|ventric\w*.right", r"\blv|left.?ventric|ventric\w*.left"
_OVERRIDE = "Say which is which, such as --labels lv=1,myocardium=2,rv=3."


def roles_by_name(names: dict[int, str]) -> Table:
    """Empty unless the names give both the LV pool and its muscle."""
    table = {}
    for value, name in names.items():
        muscle, right, left = (
            re.search(each, name.replace("_", " "), re.IGNORECASE) for each in (_MUSCLE, _RIGHT, _LEFT)
        )
        if not re.search(r"atri|papill|outflow|\b[lr]a\b", name, re.IGNORECASE) and (muscle or right or left):
            table[value] = (RV_WALL if right else MYOCARDIUM) if muscle else (RV if right else LV)
    return table if {LV, MYOCARDIUM} <= set(table.values()) else {}


def roles_by_geometry(views: Sequence[View]) -> Table:
    """For views that share a numbering. Empty if no label is wrapped by another, as the LV pool is by its muscle.

    The RV is then the label that lies along the muscle. An atrium meets the muscle only at its rim.
    """
    values = np.unique(np.concatenate([[0], *(np.unique(view.labels) for view in views)]))
    if len(values) > _MOST_VALUES:
        raise Refusal(f"{views[0].name} has {len(values)} values, so it is not a label image.", "Segment it first.")
    contact = sum(
        _contacts(np.searchsorted(values, view.labels[:: max(len(view.labels) // 4, 1)]), len(values)) for view in views
    )
    outside = int(np.flatnonzero(values == 0)[0])
    share = contact / np.maximum(np.sum(contact, 1, keepdims=True), 1)
    # Muscle is thin, so about half of its edge is on the pool. Of two wrapped pools, the LV is the more so.
    wrapped = np.where((share > 0.6) & (share.T > 0.15) & (share.T < 0.6), share, 0)
    wrapped[outside] = wrapped[:, outside] = 0
    if not wrapped.any():
        return {}
    pool, muscle = divmod(int(wrapped.argmax()), len(values))
    roles = {pool: LV, muscle: MYOCARDIUM}
    along = np.where(
        (share[:, muscle] > 0.1) & (share[:, muscle] > 2 * share[:, pool]), np.asarray(contact)[:, muscle], 0
    )
    along[[outside, pool, muscle]] = 0
    if along.any():
        roles[rv := int(along.argmax())] = RV
        for other in set(range(len(values))) - {outside, *roles}:
            if share[rv, other] > 0.3 and share[other, rv] > 0.3:
                roles[other] = RV_WALL
    return {int(values[index]): role for index, role in roles.items()}


def _contacts(labels: Array, count: int) -> Array:
    """For each two labels, the number of pixel edges between them within the slices."""
    padded, pairs = np.pad(labels.astype(np.uint16), ((0, 0), (0, 0), (1, 1), (1, 1))), np.zeros(count**2, int)
    for a, b in ((padded[..., 1:, :], padded[..., :-1, :]), (padded[..., 1:], padded[..., :-1])):
        differ = a != b
        pairs += np.bincount(a[differ] * count + b[differ], minlength=count**2)
    return pairs.reshape(count, count) + pairs.reshape(count, count).T


def assign_roles(groups: Sequence[Sequence[View]]) -> list[Table]:
    """One table for each group of parallel views. A group that gives no clue takes the one numbering of the others."""
    tables = [roles_by_name(group[0].segment_names) or roles_by_geometry(group) for group in groups]
    agreed: Table = {}
    consistent = all(agreed.setdefault(value, role) == role for table in tables for value, role in table.items())
    for number, group in enumerate(groups):
        if not tables[number]:
            if not agreed or not consistent:
                raise Refusal(f"In {group[0].name}, no label is wrapped in muscle as the LV is.", _OVERRIDE)
            tables[number] = agreed
    return tables
