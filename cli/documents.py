"""A file opened for repair. It is repaired in its own format, and converted afterwards if the output's is another."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..analysis.units import METRES_PER_UNIT, guess_unit
from ..errors import BonesetterError
from ..formats.bvh import Bvh
from ..formats.bvh import rewriting as bvh_rewriting
from ..formats.bvh.export import from_take
from ..formats.fbx.element import OldFbxError
from ..formats.fbx.file import Fbx
from ..formats.gltf import GLTF
from ..formats.gltf.file import Gltf
from ..formats.nodes.performance import Performance, performances
from ..formats.nodes.rewriting import NewTake, with_takes
from ..formats.smpl import SMPL_FILES
from ..motion import Take
from ..motion import quaternions as quat
from ..motion.take import Patch
from ..repair import Fault
from ..repair.one_fault import Options, Repair
from . import choosing, conversions, interrupts
from .blender import require_blender, silenced
from .open_take import OpenTake, as_played
from .reducing import Reduction, check_reducible
from .smpl_files import SmplDocument

_NOT_VRMA = "It has no VRM humanoid, so it cannot become a .vrma: write a .glb."


def needs_blender(source: Path, target: Path | None) -> bool:
    """Return whether reading the source, or converting it to the target's format, goes through Blender."""
    start, end = _format(source), _format(target or source)
    return ".blend" in (start, end) or (start != end and end in (".fbx", ".glb"))


def open_document(
    source: Path, target: Path | None, options: Namespace
) -> BvhDocument | NodeDocument | SmplDocument | BlenderDocument:
    """Return the document for a file's format. Each has `warnings` and a `reduction`, and `takes` to `save`."""
    check_reducible(target, options)
    if needs_blender(source, target):
        require_blender(source)
    if target is not None and target.suffix.lower() == ".vrma" and _format(source) != ".glb":
        raise BonesetterError(_NOT_VRMA)
    if source.suffix.lower() in SMPL_FILES:
        return SmplDocument(source, options)
    try:
        kinds: dict[str, Any] = {".bvh": BvhDocument, ".blend": BlenderDocument}
        return kinds.get(_format(source), NodeDocument)(source, options)
    except OldFbxError:
        require_blender(source)
        document = BlenderDocument(source, options)
        if target is not None:
            document.warnings.append("It is older than FBX 7, so it is rebuilt from what Blender imports.")
        return document


class BvhDocument:
    def __init__(self, source: Path, options: Namespace) -> None:
        self.source, self.file, self.options = source, Bvh.read(source), options
        self.warnings = self.file.motion.warnings
        self.reduction = Reduction(options, self.warnings)

    def takes(self, faults: list[Fault] | None, target: Path | None) -> Iterator[OpenTake]:
        take = _at_rate(self.file.take(), self.options)
        yield OpenTake(take, Options(), self._apply, faults, is_spare=True, replace=self._replace)

    def _replace(self, take: Take) -> None:
        self.file = bvh_rewriting.with_take(self.file, take)
        self.options = Namespace(**vars(self.options) | {"rate": None})  # the file states the take's rate now

    def _apply(self, patches: Iterable[Patch]) -> None:
        for patch in patches:
            self.file.apply(patch)

    def save(self, target: Path) -> None:
        if _format(target) == ".bvh":
            interrupts.hold()
            self.file.write(target)
        else:
            take = _at_rate(self.file.take(), self.options)
            conversions.load_takes({self.source.stem: take.transformed(quat.IDENTITY, self._metres(take))})
            self.warnings += conversions.save_loaded(
                target, Counter(), len(self.file.motion), self.options, self.reduction
            )

    def _metres(self, take: Take) -> float:
        """Return the metres in one of the file's units: as told, or else as guessed, with a warning."""
        if told := getattr(self.options, "unit", None):
            return METRES_PER_UNIT[told]
        guess = guess_unit(take)
        if guess.metres != 1:
            self.warnings.append(guess.sentence + " Set another with --unit." * ("unit" in self.options))
        return guess.metres


class NodeDocument:
    """An FBX or a glTF file. Its `cast` is each character in each clip."""

    def __init__(self, source: Path, options: Namespace) -> None:
        self.format, self.options = _format(source), options
        self.file = Fbx.read(source) if self.format == ".fbx" else Gltf.read(source)
        self.warnings, self.cast = self.file.warnings, performances(self.file)
        self.reduction = Reduction(options, self.warnings)
        self._new_takes: list[NewTake] = []
        self.may_be_vrma = source.suffix.lower() == ".vrma" or (isinstance(self.file, Gltf) and self.file.is_vrma)

    def takes(self, faults: list[Fault] | None, target: Path | None) -> Iterator[OpenTake]:
        """Yield every character in every clip, unless some are named or only one can be meant."""
        if target is not None and target.suffix.lower() == ".vrma" and not self.may_be_vrma:
            raise BonesetterError(_NOT_VRMA)
        if not self.cast:
            raise BonesetterError("The file has no action that animates an armature.")
        single = choosing.is_single(faults, target)
        armature = self.options.armature or choosing.character_of_unnamed(self.cast, faults, self.warnings)
        chosen = choosing.narrowed(self.cast, armature, self.options.action, single)
        if single and len(chosen) > 1:
            self.warnings.append(choosing.only_one(chosen[0].clip.name, len(chosen) - 1))
        self.warnings += choosing.unmatched(faults, [(each.is_of, each.is_in) for each in self.cast])
        for each in chosen[:1] if single else chosen:
            own = choosing.faults_for_take(faults, each.is_of, each.is_in)
            # A copy holds the samples, so that they are freed before the next take's are read.
            current = Performance(self.file, each.character, each.clip)
            take = current.read()
            if self.file.timebase.rate and any(as_played(take, fault) != fault for fault in own or ()):
                # New values on the capture's own keys would move frames outside the given ranges.
                take = (current := Performance(self.file, each.character, each.clip, on_frames=True)).read()
            take = _at_rate(take, self.options)
            names = each.character.name, each.clip.name
            self.reduction.add(names, len(self.cast))
            how = Options(refusal=current.refusal)
            apply, store = partial(self._apply, current), partial(self._replace, each)
            yield OpenTake(take, how, apply, own, *names, len(self.cast) > 1, replace=store)

    def _replace(self, performance: Performance, take: Take) -> None:
        self._new_takes.append(NewTake(performance.character, take, performance.clip))
        self.repaired = replace(take, frames=take.frames - take.frames[0] + 1)

    def _apply(self, performance: Performance, patches: Iterable[Patch]) -> None:
        self.performance, self.repaired = performance, performance.apply(list(patches))

    def save(self, target: Path) -> None:
        if self._new_takes and _format(target) != ".bvh":
            self.file = with_takes(self.file, self._new_takes)  # type: ignore[type-var]
            self.cast = performances(self.file)
        if _format(target) == self.format:
            conversions.write(self.file, target, self.options, self.reduction)
            return
        had = self.file.contents()
        if _format(target) == ".bvh":
            had["scale animation"] = self.performance.is_scaled()
            had["the start time"] = bool(self.repaired.frames[0] > 2)
            self.warnings += conversions.dropped(target, had, Counter(take=1))
            interrupts.hold()
            from_take(self.repaired.transformed(*self.file.upright)).write(target)
            return
        longest = max(len(each.clock.times) for each in self.cast)
        cast = performances(self.file.reread()) if isinstance(self.file, Fbx) else []
        self.warnings += conversions.load_nodes(self.file)
        self.warnings += conversions.save_loaded(target, had, longest, self.options, self.reduction, cast)


class BlenderDocument:
    """A .blend, or any file as Blender imports it. Opening one replaces all that Blender has loaded."""

    def __init__(self, source: Path, options: Namespace) -> None:
        require_blender(source)
        self.options, self.longest = options, 0
        rate = None
        if _format(source) == ".glb":
            rate = max((each.clock.rate for each in performances(Gltf.read(source))), default=None)
        with silenced():
            from ..scene.files import loading

            self.warnings = loading.open_file(source, rate)
        self.reduction = Reduction(options, self.warnings)

    def takes(self, faults: list[Fault] | None, target: Path | None) -> Iterator[OpenTake]:
        """Yield every action of every armature, unless some are named or only one can be meant."""
        from ..scene.armature import baking
        from ..scene.faults import repairing
        from ..scene.fcurves import actions
        from ..scene.files.choosing import choose_action, choose_takes

        options, single = self.options, choosing.is_single(faults, target)
        chosen = choose_takes(options.armature, options.action, single)
        labels = [(armature.name, action.name if action else "") for armature, action in chosen]
        if single and not options.action and (others := len(actions.actions_of(chosen[0][0])) - 1) > 0:
            self.warnings.append(choosing.only_one(labels[0][1], others))
        whole = set(chosen)
        with suppress(BonesetterError):  # an action that is named need not be among an armature's own
            whole.update(choose_takes(None, None, False))
        tests = [(armature.__eq__, action.__eq__) for armature, action in labels]
        if options.armature is None and options.action is None:
            self.warnings += choosing.unmatched(faults, tests)
        for (self.armature, action), names, test in zip(chosen, labels, tests):
            own = choosing.faults_for_take(faults, *test)
            with silenced():
                put_back = choose_action(self.armature, action)
                if getattr(options, "bake", False):
                    baking.bake(self.armature)
                rig = repairing.rig_for(self.armature, own or [], options.rate)
            self.longest = max(self.longest, len(rig.take))
            prefix = f"{names[1]}: " if len(chosen) > 1 else ""
            self.warnings += [prefix + text for text in actions.ignored_key_warnings(self.armature)]
            self.reduction.add(names, len(whole))
            how = repairing.options_for(rig, "AUTO", "AUTO")
            write, key = partial(self._write, rig), partial(self._key_repairs, rig)
            yield OpenTake(rig.take, how, write, own, *names, len(whole) > 1, replace=self._replace, key_repairs=key)
            if target is None or _format(target) != ".bvh":
                put_back()

    def _replace(self, take: Take) -> None:
        from ..scene.clips.storing import store_take

        with silenced():
            store_take(self.armature, take, self.options.rate)
        self.longest = 0

    def _key_repairs(self, rig: Any, repairs: list[Repair], forced: bool) -> list[Repair]:
        from ..scene.faults import repairing

        with silenced():
            repairs = repairing.key_repairs(rig, repairs, forced=forced, revertible=False)
        self.warnings += repairing.cautions(rig.armature) if repairs else []
        return repairs

    def _write(self, rig: Any, patches: Iterable[Patch]) -> None:
        from ..scene.armature import writing
        from ..scene.faults import repairing

        patches = list(patches)
        with silenced():
            written = writing.write_patches(rig, patches, keep=False, revertible=False)
        self.warnings += [
            "The rig cannot reach the pose on frames {:g} to {:g}.".format(*rig.frames[patch.rows][[0, -1]])
            for patch, each in zip(patches, written)
            if each.miss > 0.03 * getattr(rig, "extent", 1)
        ]
        self.warnings += repairing.cautions(rig.armature) if patches else []

    def save(self, target: Path) -> None:
        from ..scene.files import bvh, exporting

        had = exporting.contents()
        if _format(target) != ".bvh":
            self.warnings += conversions.save_loaded(target, had, self.longest, self.options, self.reduction)
            return
        self.warnings += conversions.dropped(target, had, Counter())
        interrupts.hold()
        with silenced():
            bvh.export_bvh(self.armature, target)


def _format(path: Path) -> str:
    """Return a file's ending, with .glb for every kind of glTF."""
    return ".glb" if path.suffix.lower() in GLTF else path.suffix.lower()


def _at_rate(take: Take, options: Namespace) -> Take:
    return replace(take, rate=options.rate or take.rate)
