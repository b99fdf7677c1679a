"""The shipped prior's opinion on a biped's gap, blended with the take's own as far as the trials bear it out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..analysis.trust import Plan
from ..motion import quaternions as quat
from ..motion import roles
from ..motion.arrays import Array, dot, norm
from ..motion.series import spline_weights
from ..motion.take import forward_below
from .prior_network import LONGEST, SHARES, TAPS, NetworkInput, predict_points
from .views import Forecast

_SHORTEST_GAP = 0.1  # seconds: the edges alone settle a shorter gap
_DEFAULT_SHARE = 0.8  # of the prior in the blend, with no trials
_DEFAULT_SHARE_TRIALS = 2.0  # the number of trials that this default is worth


@dataclass(frozen=True, eq=False)
class PriorEstimate:
    bones: Array  # (points,): the bones that carry the points which are not known
    offsets: Array  # (points, 3), in each bone's own space
    own: Array  # (samples, points, 3): where the take's own prediction has them, in the world
    prior: Array  # and where the prior does
    share: float  # of the way from the one to the other that does best
    deviations: Array  # (points,): of the blend's error, in body sizes

    def blend(self, share: float | None = None) -> Array:
        return self.own + (self.prior - self.own) * (self.share if share is None else share)


def prior_applies(expected: Forecast) -> bool:
    """Return whether the gap is a biped's, is of a length that the prior knows, and has motion on both sides."""
    windows, analysis = expected.windows, expected.source
    fitting = (
        len(windows.before) > 1 < len(windows.after) and _SHORTEST_GAP < (windows.length + 1) / analysis.rate < LONGEST
    )
    biped = analysis.biped if fitting and expected.turning else None
    return biped is not None and bool(expected.sound[biped.bones[np.r_[roles.HIPS, roles.SHOULDERS]]].all())


def estimate_with_prior(plan: Plan, expected: Forecast) -> PriorEstimate | None:
    """Return the prior's points beside those of `expected.local`, or None if all of them are known."""
    analysis, windows, samples = expected.source, expected.windows, expected.samples
    biped, seconds = analysis.biped, (windows.length + 1) / analysis.rate
    assert biped is not None
    adrift, askew = plan.unknown(analysis.skeleton.parents)
    sought = adrift[biped.bones] | (askew[biped.bones] & biped.offsets.any(1))
    if not sought.any():
        return None
    seen = analysis.world.at(samples.rows)
    own = biped.points(forward_below(analysis.skeleton, expected.local, seen, plan.changed))
    prior = _prior_points(analysis, biped, expected, own[: windows.length], sought, seconds)[:, sought]
    own, tried = own[:, sought], slice(windows.length, None)

    missed, apart = biped.points(seen.at(tried))[:, sought] - own[tried], (prior - own)[tried]
    share, deviations = _DEFAULT_SHARE, norm(prior - own).mean(0)
    if len(apart):
        # The wildest trials count less, or one of them would decide.
        weights = 1 / (norm(missed).mean(1) + norm(apart).mean(1) + 1e-3 * biped.leg)
        best = float(dot(missed, apart).sum(1) @ weights / (dot(apart, apart).sum(1) @ weights + 1e-30))
        independent = len(np.unique(windows.starts[samples.trials] // max(windows.length, round(analysis.rate / 2))))
        share = (best * independent + _DEFAULT_SHARE * _DEFAULT_SHARE_TRIALS) / (independent + _DEFAULT_SHARE_TRIALS)
        share = min(max(share, 0.0), 1.0)
        deviations = norm(missed - share * apart).mean(0)
    return PriorEstimate(biped.bones[sought], biped.offsets[sought], own, prior, share, deviations / analysis.size)


def _prior_points(
    analysis: TakeAnalysis, biped: roles.Biped, expected: Forecast, guess: Array, sought: Array, seconds: float
) -> Array:
    """Return the prior's points (samples, points, 3), for the gap and the trials.

    `guess` is the take's own, in the gap.
    """
    windows, samples, rate = expected.windows, expected.samples, analysis.rate
    starts, length = windows.starts[np.r_[0, samples.trials]], windows.length
    room, offsets = windows.room, SHARES * (length + 1) - 1
    taps = [np.minimum(TAPS * rate, reach) for reach in room]
    rows = starts[:, None] + np.r_[-1 - taps[0], length + taps[1], offsets]
    points = _points_at(analysis, biped, rows.clip(0, len(analysis.world.positions) - 1))
    split = 2 * len(TAPS)
    inside, known = points[:, split:], np.tile(~sought & expected.sound[biped.bones], (len(starts), len(SHARES), 1))
    # A kept pose is shown as the take's own prediction has it at the nearest share, which is all but exact there.
    path = np.concatenate([points[0, :1], guess, points[0, len(TAPS), None]])
    inside[0] = _between(path, offsets + 1)
    known[:, np.abs(offsets[:, None] - windows.kept).argmin(0)] = True

    into = quat.to_matrix(quat.between(analysis.stance.up, np.eye(3)[2]))
    origin = points[:, :1, :1]
    seen = ((points - origin) @ into.T / biped.leg).astype(np.float32)
    # The mirror image of a gap is a second opinion on it.
    flip = np.array([-1, 1, 1], np.float32)
    seen, both = (
        np.concatenate([seen, seen[:, :, roles.OTHER_SIDE] * flip]),
        np.concatenate([known, known[..., roles.OTHER_SIDE]]),
    )
    outside = seen[:, :split].reshape(len(seen), 2, len(TAPS), -1, 3)
    own, image = np.split(
        predict_points(NetworkInput.of(outside, seen[:, split:], both, np.full(len(seen), seconds))), 2
    )
    answered = (own + image[:, :, roles.OTHER_SIDE] * flip) / 2
    answered = np.where(known[..., None], inside, answered @ into * biped.leg + origin)

    # The answer is joined to the frames on both sides, and made to pass through the kept ones.
    step = max(round(rate / 60), 1)
    outer = np.array([-1 - min(step, room[0]), -1, length, length + min(step, room[1])])
    nodes = np.concatenate([biped.points(analysis.world.at(starts[:, None] + outer)), answered], 1)
    curve = np.einsum(
        "fn,wnpi->wfpi",
        spline_weights(np.r_[outer, offsets], wanted := np.r_[windows.knots[samples.trial_knots], windows.kept]),
        nodes,
    )
    whole = np.tensordot(spline_weights(np.r_[outer, offsets], np.arange(length)), nodes[0], 1)
    tried = curve[1:, : len(samples.trial_knots)]
    if count := len(windows.kept):
        off = biped.points(analysis.world.at(starts[:, None] + windows.kept)) - curve[:, -count:]
        bumps = spline_weights(np.r_[outer, windows.kept], np.arange(length))[:, len(outer) :]
        whole += np.tensordot(bumps, off[0], 1)
        tried = tried + np.einsum("fn,wnpi->wfpi", bumps[wanted[:-count]], off[1:])
    return np.concatenate([whole, tried.reshape(-1, *whole.shape[1:])])


def _points_at(analysis: TakeAnalysis, biped: roles.Biped, rows: Array) -> Array:
    """Return the biped's points (..., points, 3) at rows that need not be whole."""
    low = np.floor(rows + 1e-6).astype(int)
    share = (rows - low)[..., None, None]
    near, which = np.unique([low, low + (share[..., 0, 0] > 1e-6)], return_inverse=True)
    points = biped.points(analysis.world.at(near))[which.reshape(2, *rows.shape)]
    return points[0] + share * (points[1] - points[0])


def _between(path: Array, rows: Array) -> Array:
    low = np.minimum(rows.astype(int), len(path) - 2)
    return path[low] + (rows - low)[:, None, None] * (path[low + 1] - path[low])
