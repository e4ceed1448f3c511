"""Pictures of a scene, for the figures and the zoomable map."""

import numpy as np
from numpy.typing import NDArray

from paleoml.studies.prospecting.mapping import SceneMap

_COMPOSITES = (("swir1", "nir", "red"), ("nir", "red", "green"), ("red", "green", "blue"))
# Paul Tol's muted scheme and two greys, which readers with colour blindness can tell apart.
_CLUSTER_COLOURS = (
    "#DDCC77", "#CC6677", "#88CCEE", "#999933", "#AA4499", "#44AA99", "#117733", "#332288",
    "#882255", "#BBBBBB", "#555555",
)  # fmt: skip


def cluster_colours(k: int) -> list[str]:
    """A colour for each cluster. Too many to tell apart run from light to dark, as they do."""
    if k <= len(_CLUSTER_COLOURS):
        return list(_CLUSTER_COLOURS[:k])
    return [f"#{grey:02X}{grey:02X}{grey:02X}" for grey in np.linspace(230, 20, k).astype(int)]


def false_colour(scene_map: SceneMap, bands: list[str]) -> tuple[NDArray[np.uint8], str]:
    """An RGB picture with masked pixels in white, and the bands that it shows."""
    spread = [bands[at] for at in np.linspace(len(bands) - 1, 0, 3).round().astype(int)]
    shown = next((names for names in _COMPOSITES if set(names) <= set(bands)), spread)
    channels = []
    for name in shown:
        values = scene_map.preview[bands.index(name)]
        clear = values[~np.isnan(values)]
        low, high = (
            np.percentile(clear[:: len(clear) // 100_000 + 1], [1, 99]) if len(clear) else (0, 1)
        )
        channels.append((values - float(low)) * (255 / float(high - low or 1)))
    picture = np.fmin(np.stack(channels, axis=-1), 255).clip(min=0)
    return picture.astype(np.uint8), ", ".join(shown)


def area_percent(scene_map: SceneMap) -> NDArray[np.float32]:
    """For each pixel of the preview, the percentage of the map that scores at least as high."""
    step = scene_map.preview_step
    scores = scene_map.scores[::step, ::step]
    counts = np.bincount(scores.ravel())
    counts[0] = 0
    percent = (100 * counts[::-1].cumsum()[::-1] / max(counts.sum(), 1)).astype(np.float32)
    percent[0] = np.nan
    return percent[scores]
