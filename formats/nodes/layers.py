"""A channel that several animation layers key: the values that play, and the keys that make it play others."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...motion import eulers
from ...motion import quaternions as quat
from ...motion.arrays import Array
from ...motion.series import runs
from .clock import SampleTimes
from .curve import Curve, side_by_side

ADD, OVERRIDE, CROSSFADE = range(3)  # how a layer meets those under it
AS_NUMBERS, AS_ROTATIONS, AS_FACTORS = range(3)  # how its values combine: by sum, by turning, or by product
_LEAST_INFLUENCE = 0.1  # of a layer on what plays, for its keys to carry a repair


@dataclass(frozen=True, eq=False)
class Layer:
    curves: list[Curve]
    mode: int
    percent: Curve  # its weight
    combines: int
    source: int = 0  # what the file knows it by

    def weights(self, clock: SampleTimes) -> Array:
        """Return the weight (rows or 1, 1), from 0 to 1."""
        return np.clip(np.nan_to_num(self.percent.at(clock)) / 100, 0, 1)


@dataclass(frozen=True, eq=False)
class LayerStack:
    """The layers that play in one channel, lowest first. The lowest overrides all that was under it."""

    layers: list[Layer]
    axes: tuple[int, ...]  # the order of the node's Euler angles

    def editable(self) -> Layer | None:
        """Return the layer with the most keys among those that always have a say in what plays, if any has."""
        passed = 1.0  # the least share of a layer that those above it let through
        candidates: list[Layer] = []
        for layer in reversed(self.layers):
            weights = np.clip(layer.percent.values / 100, 0, 1)
            own = 1.0 if layer.mode == OVERRIDE else weights.min()
            if layer.source and passed * own >= _LEAST_INFLUENCE:
                candidates.insert(0, layer)
            passed *= 1 - weights.max() if layer.mode == CROSSFADE else 1
        return max(candidates, key=lambda layer: sum(len(curve.times) for curve in layer.curves), default=None)

    def played(self, clock: SampleTimes) -> Array:
        """Return the channel's values (rows, 3)."""
        return self._mixes(clock, [side_by_side(each.curves, clock, len(clock.times)) for each in self.layers])[-1]

    def keys_for(self, layer: Layer, clock: SampleTimes, wanted: Array, changed: Array) -> Array | None:
        """Return the values (rows, 3) that one layer needs for the stack to play `wanted` on the `changed` rows.

        Return None if no values do, as when a layer at half weight would have to turn by over a half turn.
        """
        values = [side_by_side(each.curves, clock, len(changed)) for each in self.layers]
        mixes, index, needed = self._mixes(clock, values), self.layers.index(layer), wanted
        for above in range(len(self.layers) - 1, index, -1):
            under = self._under(self.layers[above], clock, needed, values[above])
            needed = self._as_channel(under, mixes[above - 1], changed)
        if index:
            needed = self._as_channel(self._own(layer, clock, needed, mixes[index - 1]), values[index], changed)
        values[index] = np.where(changed[:, None], needed, values[index])
        result = self._mixes(clock, values)[-1][changed]
        if any(each.combines == AS_ROTATIONS for each in self.layers):
            reached = quat.angle(self._turns(result), self._turns(wanted[changed])) < 1e-5
        else:
            reached = np.isclose(result, wanted[changed])
        return values[index] if reached.all() else None

    def _mixes(self, clock: SampleTimes, values: list[Array]) -> list[Array]:
        """Return what plays (rows, 3) with each layer on top in turn, given each layer's own values."""
        mixes = values[:1]
        for layer, own in zip(self.layers[1:], values[1:]):
            under, weights = mixes[-1], layer.weights(clock)
            kept = 1.0 if layer.mode == ADD else 1 - weights
            if layer.combines == AS_NUMBERS:
                mixes.append(under * kept + own * weights)
            elif layer.combines == AS_FACTORS:
                mixes.append(_signed_power(under, kept) * _signed_power(own, weights))
            else:
                base, turn = self._turns(under), self._turns(own)
                change = turn if layer.mode == ADD else quat.relative(base, turn)
                mixed = quat.multiply(base, _part_of(change, weights))
                mixes.append(np.degrees(eulers.principal_angles(mixed, self.axes))[:, np.argsort(self.axes)])
        return mixes

    def _under(self, layer: Layer, clock: SampleTimes, mixed: Array, own: Array) -> Array:
        """Return what must lie under a layer for the two to give `mixed`: values, or quaternions (rows, 4)."""
        weights = layer.weights(clock)
        if layer.combines == AS_NUMBERS:
            return mixed - own * weights if layer.mode == ADD else (mixed - own * weights) / (1 - weights)
        result, turn = self._turns(mixed), self._turns(own)
        if layer.mode == ADD:
            return quat.multiply(result, _part_of(turn, -weights))
        return quat.multiply(turn, _part_of(quat.relative(turn, result), 1 / (1 - weights)))

    def _own(self, layer: Layer, clock: SampleTimes, mixed: Array, under: Array) -> Array:
        """Return what a layer must hold to turn `under` into `mixed`: values, or quaternions (rows, 4)."""
        weights = np.maximum(layer.weights(clock), 1e-6)
        if layer.combines == AS_NUMBERS:
            return (mixed - under * (1.0 if layer.mode == ADD else 1 - weights)) / weights
        base = self._turns(under)
        change = _part_of(quat.relative(base, self._turns(mixed)), 1 / weights)
        return change if layer.mode == ADD else quat.multiply(base, change)

    def _as_channel(self, new: Array, old: Array, changed: Array) -> Array:
        return new if new.shape[1] == 3 else with_rotations(old, new, changed, self.axes)

    def _turns(self, degrees: Array) -> Array:
        return eulers.to_quaternions(np.radians(degrees[:, list(self.axes)]), self.axes)


def with_rotations(values: Array, turns: Array, changed: Array, axes: tuple[int, ...]) -> Array:
    """Return a rotation channel's `values` with the quaternions `turns` on the changed rows, joined on smoothly.

    The values are Euler angles (rows, 3) in degrees, in the order `axes`, or with no axes quaternions (rows, 4).
    """
    values, columns = values.copy(), list(axes)
    for start, stop in runs(changed):
        before, after = (
            values[row] if 0 <= row < len(values) and np.isfinite(values[row]).all() else None
            for row in (start - 1, stop)
        )
        if axes:
            edges = (None if edge is None else np.radians(edge[columns]) for edge in (before, after))
            values[start:stop, columns] = np.degrees(eulers.to_curves(turns[start:stop], axes, *edges))
        else:
            run = quat.continuous(turns[start:stop])
            side = run[0] @ before if before is not None else 1 if after is None else run[-1] @ after
            values[start:stop] = -run if side < 0 else run
    return values


def _part_of(turns: Array, shares: Array) -> Array:
    return quat.exp(quat.log(turns) * shares)


def _signed_power(values: Array, exponents: Array | float) -> Array:
    return np.where((values < 0) & (np.asarray(exponents) > 0), -1, 1) * np.abs(values) ** exponents
