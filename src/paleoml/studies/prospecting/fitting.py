"""Fit any cell of the grid to any of the searched places, without reading the scene again."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from paleoml.core import parallel
from paleoml.errors import PaleomlError
from paleoml.modelling.cells import Cell, grid_cells
from paleoml.modelling.guessing import Guessing
from paleoml.studies.prospecting.config import Settings
from paleoml.studies.prospecting.inputs.data import ProspectingData
from paleoml.studies.prospecting.methods.classifier import SiteClassifier
from paleoml.studies.prospecting.methods.clustering import Clustering, TargetCluster, cluster_pixels
from paleoml.studies.prospecting.methods.descriptors import Array, Whitening, describe
from paleoml.studies.prospecting.model import ClusterScorer, ProspectingModel, SupervisedScorer

SUPERVISED = ("ensemble", "logistic", "kernel")
_BACKGROUND_PIXELS = 3000

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Pixels:
    """Arrays of (layers, pixels): at the searched places, and at a random sample of the map."""

    places: Array
    sample: Array


@dataclass(frozen=True)
class Trainer:
    """All that is learned from the image alone, and so is shared by every fold.

    Attributes
    ----------
    cells
        The supervised cells, and then each k with the seed of its lowest WCSS.
    clusterings
        Every run of k-means, by (k, seed).
    spectra, descriptors
        What k-means and the supervised methods see. The descriptors are whitened.
    is_site, is_non_locality
        For each searched place. One that is beside a site is neither.
    """

    settings: Settings
    cells: list[Cell]
    clusterings: dict[tuple[int, int], Clustering]
    spectra: Pixels
    whitening: Whitening | None
    descriptors: Pixels
    is_site: Mask
    is_non_locality: Mask

    @classmethod
    def of(cls, data: ProspectingData, settings: Settings) -> "Trainer":
        """Cluster and describe the sample."""
        scene, both = data.scene, (data.chips, data.sample.chips)
        spectra = Pixels(*(np.array(chips[: len(scene.bands), 1, 1]) for chips in both))
        clusterings = _cluster(spectra.sample, settings)
        is_site = (data.places["fossil"] == "yes").to_numpy()
        cells: list[Cell] = []
        if is_site.any() and not settings.target_cluster:
            wanted = [method for method in SUPERVISED if settings.method in ("auto", method)]
            cells = grid_cells(settings.grid, wanted)
        whitening, descriptors = None, spectra
        if cells:
            places, sample = (
                describe(chips, scene.band_names, scene.grid.pixel_m)[:, 0, 0] for chips in both
            )
            whitening = Whitening.of(sample)
            descriptors = Pixels(whitening.apply(places), whitening.apply(sample))
        for k in dict.fromkeys(k for k, _ in clusterings):
            _, seed = min((run.wcss, seed) for (n, seed), run in clusterings.items() if n == k)
            cells.append(Cell("kmeans", {"k": k, "seed": seed}))
        is_non_locality = _is_clear_of_sites(data.places[["row", "column"]].to_numpy(), is_site)
        return cls(
            settings, cells, clusterings, spectra, whitening, descriptors, is_site, is_non_locality
        )

    def clustering(self, cell: Cell) -> Clustering:
        """The run of k-means that a cell stands for."""
        return self.clusterings[cell.parameters["k"], cell.parameters["seed"]]

    def pixels(self, cell: Cell) -> Pixels:
        """What a cell's estimator sees."""
        return self.spectra if cell.method == "kmeans" else self.descriptors

    def fit(self, cell: Cell, rows: NDArray[np.intp]) -> SiteClassifier | TargetCluster:
        """Learn from these rows of the searched places, against a background of random pixels."""
        sites, barren = rows[self.is_site[rows]], rows[self.is_non_locality[rows]]
        if cell.method == "kmeans":
            barren = barren[:0]
        pixels = self.pixels(cell)
        parts = pixels.places[:, [*sites, *barren]], pixels.sample[:, :_BACKGROUND_PIXELS]
        X = np.concatenate(parts, axis=1, dtype=float).T
        is_site = np.arange(len(X)) < len(sites)
        if cell.method == "kmeans":
            centres, target = self.clustering(cell).centres, self._own_target
            return TargetCluster(len(centres), centres, target).fit_checked(X, is_site)
        classifier = SiteClassifier(
            cell.parameters.get("penalty"),
            cell.parameters.get("width"),
            self.settings.non_locality_weight,
        )
        is_searched = np.arange(len(X)) < len(sites) + len(barren)
        return classifier.fit_checked(X, is_site, is_searched & ~is_site)

    def clusters(self, cell: Cell, among: Mask | None = None) -> ClusterScorer:
        """A cell's centres, with the target that all the sites, or those `among` them, choose."""
        rows = np.flatnonzero(self.is_site if among is None else among)
        if not len(rows):
            return ClusterScorer(self.clustering(cell).centres.astype("f4"), self._own_target)
        return self.fit(cell, rows).scorer_

    def model(
        self, cell: Cell, data: ProspectingData, guessing: Guessing | None
    ) -> ProspectingModel:
        """The model to save: a cell fitted to all the searched places."""
        scorer: ClusterScorer | SupervisedScorer
        if cell.method == "kmeans" or self.whitening is None:
            scorer = self.clusters(cell)
        else:
            discriminant = self.fit(cell, np.arange(len(self.is_site))).discriminant_
            scorer = SupervisedScorer(self.whitening, discriminant, bool(data.scene.elevation))
        seen = np.concatenate([self.spectra.places, self.spectra.sample], axis=1)
        return ProspectingModel(
            bands=data.scene.band_names,
            pixel_m=data.scene.grid.pixel_m,
            scorer=scorer,
            usual_range=np.percentile(self.spectra.sample, [1, 99], axis=1).T.astype(np.float32),
            known_range=np.column_stack([seen.min(axis=1), seen.max(axis=1)]),
            guessing=guessing,
        )

    @property
    def _own_target(self) -> int | None:
        number = self.settings.target_cluster
        return None if number is None else number - 1


def _is_clear_of_sites(positions: NDArray, is_site: Mask) -> Mask:
    """A barren spot beside a site shares its neighbourhood, so it cannot teach the difference."""
    pixels = positions.astype(int)
    steps, _ = KDTree(pixels[is_site]).query(pixels, p=np.inf)
    return np.asarray(steps > 1)


def _cluster(spectra: Array, settings: Settings) -> dict[tuple[int, int], Clustering]:
    grid, pixels = settings.grid.kmeans, spectra.T
    n_distinct = len(np.unique(pixels[:2000], axis=0))
    if n_distinct < 2 * max(grid.k):
        raise PaleomlError(
            f"The image has about {n_distinct} different pixel values, too few for {max(grid.k)} "
            "clusters. Give the satellite's own bands, not a classified map."
        )
    sizes = grid.k[:1] if settings.target_cluster else grid.k
    cells = list(dict.fromkeys((k, settings.seed + seed) for k in sizes for seed in grid.seed))
    runs = parallel.run(partial(_cluster_cell, pixels), cells, "Clustering", threads=True)
    return dict(zip(cells, runs, strict=True))


def _cluster_cell(pixels: Array, cell: tuple[int, int]) -> Clustering:
    return cluster_pixels(pixels, cell[0], seed=cell[1])
