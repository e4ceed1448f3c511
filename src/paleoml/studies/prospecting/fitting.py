"""Fit any cell of the grid to any of the searched places, without reading the scene again."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from paleoml.core.processes import can_fork
from paleoml.errors import PaleomlError
from paleoml.modelling.cache import remembered_each
from paleoml.modelling.cells import Cell, grid_cells
from paleoml.modelling.guessing import Guessing
from paleoml.studies.prospecting.config import Settings
from paleoml.studies.prospecting.inputs.data import ProspectingData
from paleoml.studies.prospecting.methods.classifier import SiteClassifier
from paleoml.studies.prospecting.methods.clustering import Clustering, PixelGroups, fullest_cluster
from paleoml.studies.prospecting.methods.descriptors import Array, Whitening, describe
from paleoml.studies.prospecting.model import (
    ClusterScorer,
    Discriminant,
    ProspectingModel,
    SupervisedScorer,
)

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

    def clusters(self, cell: Cell, rows: NDArray[np.intp] | None = None) -> ClusterScorer:
        """A cell's centres, with the target that all the places, or some `rows`, choose."""
        centres, target = self.clustering(cell).centres, None
        sites = np.flatnonzero(self.is_site) if rows is None else rows[self.is_site[rows]]
        if self.settings.target_cluster:
            target = self.settings.target_cluster - 1
        elif len(sites):
            background = self.spectra.sample[:, :_BACKGROUND_PIXELS]
            target = fullest_cluster(centres, self.spectra.places[:, sites].T, background.T)
        return ClusterScorer(centres.astype(np.float32), target)

    def discriminant(self, cell: Cell, rows: NDArray[np.intp]) -> Discriminant:
        """Learn from these rows of the searched places, against a background of random pixels."""
        sites, barren = rows[self.is_site[rows]], rows[self.is_non_locality[rows]]
        searched = self.descriptors.places[:, [*sites, *barren]]
        X = np.hstack([searched, self.descriptors.sample[:, :_BACKGROUND_PIXELS]], dtype=float).T
        is_site, is_searched = (np.arange(len(X)) < n for n in (len(sites), searched.shape[1]))
        classifier = SiteClassifier(
            cell.parameters.get("penalty"),
            cell.parameters.get("width"),
            self.settings.non_locality_weight,
        )
        return classifier.fit_checked(X, is_site, is_searched & ~is_site).discriminant_

    def model(
        self, cell: Cell, data: ProspectingData, guessing: Guessing | None
    ) -> ProspectingModel:
        """The model to save: a cell fitted to all the searched places."""
        scorer: ClusterScorer | SupervisedScorer
        if cell.method == "kmeans" or self.whitening is None:
            scorer = self.clusters(cell)
        else:
            discriminant = self.discriminant(cell, np.arange(len(self.is_site)))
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


def _is_clear_of_sites(positions: NDArray, is_site: Mask) -> Mask:
    """A barren spot beside a site shares its neighbourhood, so it cannot teach the difference."""
    pixels = positions.astype(int)
    steps, _ = KDTree(pixels[is_site]).query(pixels, p=np.inf)
    return np.asarray(steps > 1)


def _cluster(spectra: Array, settings: Settings) -> dict[tuple[int, int], Clustering]:
    grid, groups = settings.grid.kmeans, PixelGroups.of(spectra.T)
    if len(groups.sizes) < 2 * max(grid.k):
        raise PaleomlError(
            f"The image has about {len(groups.sizes)} different pixel values, too few for "
            f"{max(grid.k)} clusters. Give the satellite's own bands, not a classified map."
        )
    sizes = grid.k[:1] if settings.target_cluster else grid.k
    cells = list(dict.fromkeys((k, settings.seed + seed) for k in sizes for seed in grid.seed))
    task = partial(_cluster_cell, groups)
    runs = remembered_each("Clustering", task, cells, threads=not can_fork())
    return dict(zip(cells, runs, strict=True))


def _cluster_cell(groups: PixelGroups, cell: tuple[int, int]) -> Clustering:
    return groups.cluster(*cell)
