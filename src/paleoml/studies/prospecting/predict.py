"""Score another image with a saved model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from paleoml.core.answers import Prediction
from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.io.geo.exports import write_cog
from paleoml.io.geo.rasters import open_scene
from paleoml.io.geo.reflectance import sample_stored
from paleoml.io.geo.scenes import Scene
from paleoml.io.geo.sensors import SPECTRUM
from paleoml.io.geo.tracks import covered_pixels
from paleoml.studies.prospecting.config import PredictOptions, Settings
from paleoml.studies.prospecting.inputs.sites import NO_PLACES, known_places
from paleoml.studies.prospecting.mapping import map_scene
from paleoml.studies.prospecting.measures import against_random_ground, localities
from paleoml.studies.prospecting.model import ClusterScorer, Fieldwork, ProspectingModel

SITES_FILE = "tables/sites.csv"
WALKED_FILE = "survey/walked.geojson"

_UNUSUAL_SHARE = 0.25  # against 0.02 in the training image
_PIXEL_RATIO = 1.5


def with_private_files(model: ProspectingModel, folder: Path) -> ProspectingModel:
    """The model with the exact places that its bundle has, and that a shared copy lacks."""
    places, guessing = NO_PLACES, model.guessing
    if (folder / SITES_FILE).is_file():
        table = pd.read_csv(
            folder / SITES_FILE, dtype={"name": str}, keep_default_na=False, na_values=""
        )
        table["name"] = table["name"].str.replace(r"^'(?=[-=+@])", "", regex=True)
        places = known_places(table)
        tested = table.dropna(subset="held_out_area_percent")
        if guessing is None and len(tested):  # the first format kept the test's data alone
            groups = localities(tested[["lon", "lat"]].to_numpy(), Settings().buffer_m)
            guessing = against_random_ground(
                tested["held_out_area_percent"].to_numpy() / 100, groups
            )
    walked = [folder / WALKED_FILE] if (folder / WALKED_FILE).is_file() else []
    return replace(model, guessing=guessing, fieldwork=Fieldwork(places, walked))


def predict(model: ProspectingModel, source: Path, options: PredictOptions) -> Prediction:
    """Check the image. The result's `write` scores it, and adds its findings to the notes."""
    prediction = Prediction()
    scene = open_for_model(model, source, options, prediction.notes)
    earlier = model.fieldwork.walked if model.fieldwork and options.survey_ha else []
    walked = covered_pixels([*earlier, *options.walked], scene.grid, options.walked_m)
    if options.walked and not options.survey_ha:
        prediction.notes.append("--walked changes the plan alone. Ask for one with --survey-ha.")
    prediction.write = lambda path: _write(
        path, prediction, scene, model, options.survey_ha, walked
    )
    return prediction


def open_for_model(
    model: ProspectingModel, source: Path, options: PredictOptions, notes: list[str]
) -> Scene:
    """The image with the model's bands, in its order and its units."""
    scene = open_scene(source, **options.reading())
    scene = _match_elevation(_match_bands(scene, model, notes), model, notes)
    if options.scale is None and options.offset is None:
        scene = _match_units(scene, model)
    ratio = scene.grid.pixel_m[0] / model.pixel_m[0]
    if max(ratio, 1 / ratio) > _PIXEL_RATIO:
        notes.append(
            f"The pixels of {scene.name} are {scene.grid.pixel_m[0]:.3g} m wide, but those of the "
            f"training image were {model.pixel_m[0]:.3g} m. Outcrops will look different."
        )
    return scene


def unusual_image(scene: Scene, layers: NDArray, model: ProspectingModel) -> str:
    """A warning, if an array of (layers, clear pixels) is unlike the training image."""
    if not layers.size:
        return ""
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
    if not unusual:
        return ""
    return (
        f"Do not trust these scores: much of {scene.name} is outside the training range "
        f"({listed(unusual, 2)}). Check its units, band order and season, or train on this image."
    )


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
    path: Path,
    prediction: Prediction,
    scene: Scene,
    model: ProspectingModel,
    survey_ha: float | None,
    walked: NDArray[np.intp],
) -> None:
    from paleoml.studies.prospecting.outputs.fieldkit import FieldKit
    from paleoml.studies.prospecting.planning import plan_scouting, plan_survey

    if path.suffix.lower() not in (".tif", ".tiff"):
        raise PaleomlError(f"The scores are a GeoTIFF, so {path.name} must end in .tif.")
    clusters = model.scorer if isinstance(model.scorer, ClusterScorer) else None
    scene_map = map_scene(scene, model, clusters if model.is_scouting else None)
    has_scores, has_flags = scene_map.scores.any(), scene_map.flagged.any()
    if not has_scores and not has_flags:
        raise PaleomlError(f"All of {scene.name} is cloud, fill or masked. Use a clearer scene.")
    layers = scene_map.preview.reshape(len(scene_map.preview), -1)
    unusual = unusual_image(scene, layers[:, ~np.isnan(layers[0])], model)
    prediction.warning = model.warning
    prediction.notes += filter(None, [unusual, *scene_map.flag_notes()])
    tags = {"model": prediction.model}
    if has_flags:
        flags = path.with_name(f"{path.stem}_flagged.tif")
        write_cog(
            flags, scene_map.flagged.view(np.uint8), scene.grid, "flagged", nodata=0, tags=tags
        )
        prediction.notes.append(f"Wrote {flags.name}, which marks those pixels.")
    if survey_ha and has_scores:
        places = model.fieldwork.places if model.fieldwork else NO_PLACES
        if model.is_scouting:
            plan = plan_scouting(scene_map, Settings().scouting_stops, walked)
        else:
            plan = plan_survey(scene_map.scores, scene.grid, survey_ha, places, walked)
        writers = FieldKit(plan, scene_map, model, places, walked, unusual).files(prediction.model)
        names = [f"{path.stem}_{name}" for name in writers]
        for name, write in zip(names, writers.values(), strict=True):
            write(path.with_name(name))
        prediction.notes.append(f"Wrote the survey plan: {listed(names)}.")
    if model.warning or unusual:
        tags["warning"] = f"{model.warning} {unusual}".strip()
    write_raster = scene_map.write_clusters if model.is_scouting else scene_map.write_scores
    write_raster(path, tags)
