"""From a sample of the scene to the chosen model, without reading the scene again."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from paleoml.core import parallel
from paleoml.errors import PaleomlError
from paleoml.studies.prospecting.candidates import (
    Candidate,
    ClusterCandidate,
    Pixels,
    SupervisedCandidate,
)
from paleoml.studies.prospecting.config import Settings
from paleoml.studies.prospecting.evaluation import Evaluation, Folds, evaluate
from paleoml.studies.prospecting.inputs.data import ProspectingData
from paleoml.studies.prospecting.methods.clustering import Clustering, cluster_pixels
from paleoml.studies.prospecting.methods.descriptors import Array, Whitening, describe
from paleoml.studies.prospecting.model import ProspectingModel


@dataclass(frozen=True)
class Fitted:
    """The model, and the contest that chose it.

    Attributes
    ----------
    clusterings
        Every run of k-means, by (k, seed).
    candidates
        The grid cells, in the order of `evaluation`. Each k enters with its lowest WCSS.
    """

    model: ProspectingModel
    spectra: Pixels
    clusterings: dict[tuple[int, int], Clustering]
    candidates: list[Candidate]
    folds: Folds
    evaluation: Evaluation

    @property
    def chosen(self) -> Candidate:
        """The cell that `model` comes from."""
        return self.candidates[self.evaluation.chosen]

    @property
    def clusters(self) -> ClusterCandidate:
        """The clusters to map: the saved ones, or else those of the first k."""
        cells = (self.chosen, *self.candidates)
        return next(cell for cell in cells if isinstance(cell, ClusterCandidate))


def fit(data: ProspectingData, settings: Settings) -> Fitted:
    """Try the grid, leaving out each locality in turn, and refit the chosen cell on all of them."""
    n_bands = len(data.scene.bands)
    spectra = Pixels(
        *(np.array(chips[:n_bands, 1, 1]) for chips in (data.chips, data.sample.chips))
    )
    clusterings = _cluster(spectra.sample, settings)
    by_wcss = sorted(clusterings, key=lambda cell: clusterings[cell].wcss)
    best = [next(cell for cell in by_wcss if cell[0] == k) for k in settings.grid.kmeans.k]
    published = [
        ClusterCandidate({"k": k, "seed": seed}, clusterings[k, seed], spectra)
        for k, seed in dict.fromkeys(best)
    ]
    candidates: list[Candidate] = [*_supervised(data, settings), *published]
    n_eligible = sum(settings.method in ("auto", cell.method) for cell in candidates)
    folds = _folds(data, settings.buffer_m)
    evaluation = evaluate(candidates, n_eligible, folds)
    seen = np.concatenate([spectra.places, spectra.sample], axis=1)
    model = ProspectingModel(
        bands=data.scene.band_names,
        pixel_m=data.scene.grid.pixel_m,
        scorer=candidates[evaluation.chosen].fit(folds.is_site, folds.is_non_locality),
        usual_range=np.percentile(spectra.sample, [1, 99], axis=1).T.astype(np.float32),
        known_range=np.column_stack([seen.min(axis=1), seen.max(axis=1)]),
        sites=data.known_sites.query("fossil == 'yes'")[["name", "lon", "lat"]],
    )
    return Fitted(model, spectra, clusterings, candidates, folds, evaluation)


def _cluster(spectra: Array, settings: Settings) -> dict[tuple[int, int], Clustering]:
    grid, pixels = settings.grid.kmeans, spectra.T
    n_distinct = len(np.unique(pixels[:2000], axis=0))
    if n_distinct < 2 * max(grid.k):
        raise PaleomlError(
            f"The image has about {n_distinct} different pixel values, too few for {max(grid.k)} "
            "clusters. Give the satellite's own bands, not a classified map."
        )
    cells = list(dict.fromkeys((k, settings.seed + seed) for k in grid.k for seed in grid.seed))
    runs = parallel.run(partial(_cluster_cell, pixels), cells, "Clustering", threads=True)
    return dict(zip(cells, runs, strict=True))


def _cluster_cell(pixels: Array, cell: tuple[int, int]) -> Clustering:
    return cluster_pixels(pixels, cell[0], seed=cell[1])


def _supervised(data: ProspectingData, settings: Settings) -> list[SupervisedCandidate]:
    grids = {
        method: grid
        for method, grid in settings.grid
        if method != "kmeans" and settings.method in ("auto", method)
    }
    if not grids:
        return []
    scene = data.scene
    places, sample = (
        describe(chips, scene.band_names, scene.grid.pixel_m)[:, 0, 0]
        for chips in (data.chips, data.sample.chips)
    )
    whitening = Whitening.of(sample)
    pixels = Pixels(whitening.apply(places), whitening.apply(sample))
    weight, uses_elevation = settings.non_locality_weight, scene.elevation is not None
    return [
        SupervisedCandidate(method, cell, weight, whitening, uses_elevation, pixels)
        for method, grid in grids.items()
        for cell in grid.cells()
    ]


def _folds(data: ProspectingData, buffer_m: float) -> Folds:
    is_site = (data.used["fossil"] == "yes").to_numpy()
    pixels = data.used[["row", "column"]].to_numpy().astype(int)
    # A barren spot beside a site shares its neighbourhood, so it cannot teach the difference.
    steps, _ = KDTree(pixels[is_site]).query(pixels, p=np.inf)
    return Folds.around(data.used[["lon", "lat"]].to_numpy(), is_site, steps > 1, buffer_m)
