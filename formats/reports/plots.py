"""A fit as a picture: the angles, the residuals, and the points against the skeleton. Needs matplotlib."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ...keypoints.fitting.pipeline import Fitted
from ..files import replacing
from ..points.source import import_optional

PLOTS = (".png", ".svg", ".pdf", ".gif")
_MOST_PICTURES = 60
_MOST_LABELS = 24


def write_plot(path: Path, fitted: Fitted) -> None:
    """Draw the angles, the residuals and the pose. A .gif is animated; the other formats show the middle frame."""
    figure = import_optional("matplotlib.figure", "plot").Figure(figsize=(13, 7), layout="constrained")
    axes = figure.subplot_mosaic(
        [["angles", "body"], ["residuals", "body"]], per_subplot_kw={"body": {"projection": "3d"}}
    )
    rows = np.arange(len(fitted.points))
    time = (fitted.start or 0) + rows / fitted.rate if fitted.rate else fitted.first_frame + rows
    _curves(
        axes["angles"], time, {name: np.degrees(values) for name, values in fitted.angles.items()}, "Angle (degrees)"
    )
    _curves(
        axes["residuals"],
        time,
        dict(zip(fitted.model.names, fitted.residuals.T)),
        f"Distance from the keypoint {fitted.unit}",
    )
    axes["residuals"].set_xlabel("Seconds" if fitted.rate else "Frame")
    cursors = [axes[name].axvline(time[0], color="black", linewidth=0.8) for name in ("angles", "residuals")]

    body, parents = axes["body"], fitted.model.tree.parents
    seen = np.isfinite(fitted.points).all(-1).any(0)
    drawn = np.flatnonzero(seen & (parents > 0))
    (bones,), (dots,) = (
        body.plot([], [], [], label="fitted"),
        body.plot([], [], [], "o", markersize=4, label="keypoints"),
    )
    low, high = (bound(fitted.points[:, seen], axis=(0, 1)) for bound in (np.nanmin, np.nanmax))
    limits = (low + high)[:, None] / 2 + np.array([-0.5, 0.5]) * ((high - low).max() or 1)
    body.set(xlim=limits[0], ylim=limits[1], zlim=limits[2], box_aspect=(1, 1, 1), xlabel="x", ylabel="y", zlabel="z")
    body.legend()

    def show(frame: int) -> None:
        ends = np.stack(
            [fitted.fitted[frame, drawn], fitted.fitted[frame, parents[drawn]], np.full((len(drawn), 3), np.nan)], 1
        )
        bones.set_data_3d(*ends.reshape(-1, 3).T)
        dots.set_data_3d(*fitted.points[frame, seen].T)
        for cursor in cursors:
            cursor.set_xdata([time[frame]] * 2)

    with replacing(path) as draft:
        if path.suffix.lower() == ".gif":
            step = len(time) // _MOST_PICTURES + 1
            movie = import_optional("matplotlib.animation", "plot").FuncAnimation(
                figure, show, range(0, len(time), step)
            )
            movie.save(draft, writer="pillow", fps=min(max((fitted.rate or 30) / step, 2), 30), dpi=70)
        else:
            show(len(time) // 2)
            figure.savefig(draft)


def _curves(axes: Any, time: np.ndarray, curves: dict[str, np.ndarray], title: str) -> None:
    curves = {name: values for name, values in curves.items() if np.isfinite(values).any()}
    for number, (name, values) in enumerate(curves.items()):
        axes.plot(time, values, ("-", "--", ":")[number // 10 % 3], linewidth=0.9, label=name.replace("$", r"\$"))
    axes.set_ylabel(title)
    axes.legend(fontsize=6, ncols=len(curves) // _MOST_LABELS + 1, loc="upper left", bbox_to_anchor=(1, 1))
