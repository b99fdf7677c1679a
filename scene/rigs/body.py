"""Which of a rig's bones show the body, and how they hang together. The bone tree does not say, and names may not."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...motion.arrays import Array, dot, norm
from ...motion.take import lineage
from ..armature.rest import Rest
from ..fcurves.animation import live_constraints

_SAME = 1e-4  # of the rig's extent


def is_control_rig(armature: Any) -> bool:
    """Return whether a bone that shows is posed by way of another bone that does not, or by IK towards one."""
    bones = armature.data.bones
    return any(
        bone.bone.use_deform and (constraint.type == "IK" or not bones[name].use_deform)
        for bone in armature.pose.bones
        for constraint in live_constraints(bone)
        for name in _aims(armature, constraint)
    ) or any(
        not bone.bone.use_deform and _aims(armature, constraint) and any(b.use_deform for b in bone.bone.children)
        for bone in armature.pose.bones
        for constraint in live_constraints(bone)
    )


@dataclass(frozen=True, eq=False)
class RigBody:
    """Bones are numbered as `Rest` has them."""

    bones: Array  # (body bones,), parents first
    parents: Array  # (body bones,): places in `bones`, or -1
    shown_by: Array  # (rig bones,): the place in `bones` of the one that lies where each does, or -1
    depends: Array  # (rig bones, rig bones): whether the row's pose may depend on the column's
    solved: Array  # (body bones,): whether IK may have a say in it

    @classmethod
    def of(cls, armature: Any, rest: Rest) -> RigBody:
        bones = [armature.pose.bones[name] for name in rest.names]
        heads, tails = (np.array([getattr(bone.bone, end) for bone in bones]) for end in ("head_local", "tail_local"))
        depends, aimed_at = _dependencies(armature, rest, bones)
        skin = np.flatnonzero([bone.bone.use_deform for bone in bones] & ~aimed_at)
        near = _SAME * float(np.ptp(heads, axis=0).max())
        # A limb's skin is often on several short bones, along one long one that they follow.
        spans = tails - heads
        along = [dot(ends[skin, None] - heads, spans) / dot(spans, spans) for ends in (heads, tails)]
        on = [
            norm(ends[skin, None] - heads - s[..., None] * spans) < 10 * near for ends, s in zip((heads, tails), along)
        ]
        lies = on[0] & on[1] & (along[0] > -1e-3) & (along[1] > along[0]) & (along[1] < 1 + 1e-3) & depends[skin]
        covered = np.abs(((along[1] - along[0]) * lies).sum(0) - 1) < 0.02
        merit = np.round(norm(spans) / near / 10) + depends.sum(1) / (len(bones) + 1)
        sources = np.where((lies & covered).any(1), np.where(lies & covered, merit, -1).argmax(1), skin)
        chosen = np.unique(sources)
        shown_by = np.full(len(bones), -1)
        alike = (norm(heads[:, None] - heads[chosen]) < near) & (norm(tails[:, None] - tails[chosen]) < near)
        shown_by[alike.any(1)] = chosen[alike.argmax(1)[alike.any(1)]]
        shown_by[skin], shown_by[chosen] = sources, chosen
        parents = _joined(_parents(rest, skin, sources, shown_by), heads, tails)
        order = sorted(parents, key=lambda bone: (_depth(parents, bone), bone))
        with_ik = [any(each.type == "IK" for each in live_constraints(bone)) for bone in bones]
        places = np.full(len(bones) + 1, -1)
        places[order] = np.arange(len(order))
        return cls(
            np.array(order),
            places[[parents[bone] for bone in order]],
            places[shown_by],
            depends,
            depends[order][:, with_ik].any(1),
        )


def _aims(armature: Any, constraint: Any) -> list[str]:
    """Return the armature's own bones that a constraint goes by."""
    pairs = [
        (getattr(constraint, f"{role}target", None), getattr(constraint, f"{role}subtarget", ""))
        for role in ("", "pole_")
    ]
    pairs += [(each.target, each.subtarget) for each in getattr(constraint, "targets", ())]
    return [name for target, name in pairs if target == armature and name in armature.data.bones]


def _dependencies(armature: Any, rest: Rest, bones: list[Any]) -> tuple[Array, Array]:
    """Return `RigBody.depends`, and a mask (rig bones,) of those that are only there for IK to aim at."""
    number, depends = {name: index for index, name in enumerate(rest.names)}, lineage(rest.parents).T.copy()
    aimed_at = np.zeros(len(bones), bool)
    for index, bone in enumerate(bones):
        for constraint in live_constraints(bone):
            aims, chain = [number[name] for name in _aims(armature, constraint)], [index]
            if constraint.type == "IK":
                chain += [
                    number[above.name]
                    for above in bone.parent_recursive[: (constraint.chain_count or 256) - constraint.use_tail]
                ]
                aimed_at[aims] = True
            depends[np.ix_(chain, aims)] = True
    while ((wider := depends.astype(np.float32) @ depends.astype(np.float32) > 0) != depends).any():
        depends = wider
    below = lineage(rest.parents)
    # Pivots above a target, as for a foot roll, are no more part of the body than it is.
    idle = ~(below & ~below[aimed_at].any(0) & ~below[:, aimed_at].any(1)).any(1) & below[:, aimed_at].any(1)
    return depends, aimed_at | idle


def _parents(rest: Rest, skin: Array, sources: Array, shown_by: Array) -> dict[int, int]:
    """Return each body bone's parent: the first other one that lies where an ancestor of its skin does."""
    parents: dict[int, int] = {}
    for bone, source in zip(skin.tolist(), sources.tolist()):
        while bone >= 0 and (shown_by[bone] in (-1, source) or _depth(parents, shown_by[bone], source) < 0):
            bone = rest.parents[bone]
        parents.setdefault(source, int(shown_by[bone]) if bone >= 0 else -1)
    return parents


def _joined(parents: dict[int, int], heads: Array, tails: Array) -> dict[int, int]:
    """Return the parents, with each loose part, such as a neck or a tail, hung from the bone that it touches."""

    def tree(root: int) -> list[int]:
        return [bone for bone in parents if _depth(parents, bone, root) < 0]

    roots = sorted((bone for bone, parent in parents.items() if parent < 0), key=lambda root: -len(tree(root)))
    loose = roots[1:]
    while loose:
        main = np.array(tree(roots[0]))
        ends = [np.vstack([heads[tree(root)], tails[tree(root)]])[:, None] for root in loose]
        gaps = np.array([np.minimum(norm(e - tails[main]), norm(e - heads[main]) + 1e-6).min(0) for e in ends])
        which, onto = np.unravel_index(gaps.argmin(), gaps.shape)
        if gaps[which, onto] > 0.15 * np.ptp(heads[main], axis=0).max():
            break
        parents[loose.pop(which)] = int(main[onto])
    return parents


def _depth(parents: dict[int, int], bone: int, avoided: int = -1) -> int:
    """Return how many ancestors a bone has so far; -1 if it or one of them is `avoided`."""
    depth = 0
    while bone >= 0:
        if bone == avoided:
            return -1
        bone, depth = parents.get(bone, -1), depth + 1
    return depth
