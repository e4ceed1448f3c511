"""Score another image with a saved model."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from paleoml.core.results import Prediction
from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.io.geo.exports import write_cog
from paleoml.io.geo.provenance import answer_tags
from paleoml.io.geo.rasters import open_scene
from paleoml.io.geo.reflectance import sample_stored
from paleoml.io.geo.scenes import Scene
from paleoml.io.geo.sensors import SPECTRUM
from paleoml.studies.prospecting.config import PredictOptions
from paleoml.studies.prospecting.mapping import SceneMap, map_scene
from paleoml.studies.prospecting.model import ProspectingModel

_UNUSUAL_SHARE = 0.25
_PIXEL_RATIO = 1.5


def predict(model: ProspectingModel, source: Path, options: PredictOptions) -> Prediction:
    """Check the image. The result's `write` scores it, and adds its findings to the notes."""
    scene = open_scene(source, **options.reading())
    notes: list[str] = []
    scene = _match_elevation(_match_bands(scene, model, notes), model, notes)
    if options.scale is None and options.offset is None:
        scene = _match_units(scene, model)
    ratio = scene.grid.pixel_m[0] / model.pixel_m[0]
    if max(ratio, 1 / ratio) > _PIXEL_RATIO:
        notes.append(
            f"The pixels of {scene.name} are {scene.grid.pixel_m[0]:.3g} m wide, but those of the "
            f"training image were {model.pixel_m[0]:.3g} m. Outcrops will look different."
        )
    return Prediction(write=partial(_write, scene, model, options.survey_ha, notes), notes=notes)


def _match_bands(scene: Scene, model: ProspectingModel, notes: list[str]) -> Scene:
    """Put the bands in the model's order, or refuse them."""
    names = scene.band_names
    if "nir_narrow" in model.bands and "nir_narrow" not in names and "nir" not in model.bands:
        names = ["nir_narrow" if name == "nir" else name for name in names]
    if set(names) == set(model.bands):
        return replace(scene, bands=[scene.bands[names.index(name)] for name in model.bands])
    is_unnamed = not all(set(SPECTRUM).intersection(some) for some in (names, model.bands))
    is_numbered = any(some[0] == "band_1" for some in (names, model.bands))
    if len(names) != len(model.bands) or not (is_unnamed and is_numbered):
        raise PaleomlError(
            f"{scene.name} has other bands than the model. It has {len(names)}: "
            f"{listed(names, 13)}. The model needs {len(model.bands)}: {listed(model.bands, 13)}. "
            "Use an image from the same sensor, or train on this one."
        )
    notes.append(
        f"The bands of {scene.name} ({listed(names, 3)}) were taken to be, in this order, "
        f"{listed(model.bands, 13)}. If they are not, name them with --bands."
    )
    return scene


def _match_units(scene: Scene, model: ProspectingModel) -> Scene:
    """Leave the values unscaled for a model that learned from such values."""
    low, high = model.usual_range.T
    if high.max() < 1 or all(band.scale == 1 for band in scene.bands):
        return scene
    stored = sample_stored(scene)
    if not stored.size:
        return scene
    medians = np.median(stored, axis=1)
    scaled = medians * [band.scale for band in scene.bands] + [band.offset for band in scene.bands]
    for scale in (1, 1e-4):
        fits = (low <= scale * medians) & (scale * medians <= high)
        if fits.mean() > 0.5 and 2 * scaled.sum() < low.sum():
            account.record(
                f"{scene.name}: the model did not learn from reflectances, so it was given the "
                f"stored value × {scale:g} instead, which matches its training image."
            )
            return replace(scene, bands=[replace(b, scale=scale, offset=0) for b in scene.bands])
    return scene


def _match_elevation(scene: Scene, model: ProspectingModel, notes: list[str]) -> Scene:
    if model.uses_elevation and scene.elevation is None:
        raise PaleomlError(
            "This model uses slope and aspect. Give the new area's heights with --elevation."
        )
    if scene.elevation and not model.uses_elevation:
        notes.append("This model does not use elevation.")
        return replace(scene, elevation=None)
    return scene


def _write(
    scene: Scene, model: ProspectingModel, survey_ha: float | None, notes: list[str], path: Path
) -> None:
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise PaleomlError(f"The scores are a GeoTIFF, so {path.name} must end in .tif.")
    scene_map = map_scene(scene, model)
    has_scores, has_flags = scene_map.scores.any(), scene_map.flagged.any()
    if not has_scores and not has_flags:
        raise PaleomlError(f"All of {scene.name} is cloud, fill or masked. Use a clearer scene.")
    notes += _check_preview(scene, scene_map, model) + scene_map.flag_notes()
    side_files = []
    if has_flags:
        flags = path.with_name(f"{path.stem}_flagged.tif")
        write_cog(flags, scene_map.flagged.view(np.uint8), scene.grid, "flagged", nodata=0)
        side_files.append(flags)
        notes.append(f"Wrote {flags.name}, which marks those pixels.")
    if survey_ha and has_scores:
        names = _write_plan(scene_map, model, survey_ha, path)
        side_files += map(path.with_name, names)
        notes.append(f"Wrote the survey plan: {listed(names)}.")
    scene_map.write_scores(path, answer_tags(path, "", side_files))


def _check_preview(scene: Scene, scene_map: SceneMap, model: ProspectingModel) -> list[str]:
    """Warn when the image as a whole is unlike the training image."""
    layers = scene_map.preview.reshape(len(scene_map.preview), -1)
    layers = layers[:, ~np.isnan(layers[0])]
    if not layers.size:
        return []
    if scene.elevation and np.isnan(layers[-1]).mean() > 0.1:
        raise PaleomlError(
            f"{scene.elevation.path.name} leaves much of {scene.name} without heights. "
            "Use an elevation raster that covers the area, or crop with --bounds."
        )
    unusual = [
        f"{name} has a median of {np.median(values):.4g}, against {low:.4g} to {high:.4g}"
        for name, values, (low, high) in zip(model.bands, layers, model.usual_range, strict=False)
        if ((values < low) | (values > high)).mean() > _UNUSUAL_SHARE
    ]
    warning = (
        f"Do not trust these scores: much of {scene.name} is outside the training range "
        f"({listed(unusual, 2)}). Check its units, band order and season, or train on this image."
    )
    return [warning] * bool(unusual)


def _write_plan(
    scene_map: SceneMap, model: ProspectingModel, survey_ha: float, path: Path
) -> list[str]:
    from paleoml.studies.prospecting.outputs.fieldkit import plan_files
    from paleoml.studies.prospecting.patches import plan_survey

    plan = plan_survey(scene_map.scores, scene_map.grid, survey_ha, model.sites)
    kit = plan_files(plan, scene_map, model.bands, model.sites.assign(fossil="yes"))
    for name, write in kit.items():
        write(path.with_name(f"{path.stem}_{name}"))
    return [f"{path.stem}_{name}" for name in kit]
