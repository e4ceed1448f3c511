"""The paper's own analysis: the clusters, their target, and how well it matches the sites."""

from dataclasses import dataclass, field
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import adjusted_rand_score

from paleoml.core.results import Writer
from paleoml.io.geo.exports import write_cog
from paleoml.modelling.cache import remembered
from paleoml.modelling.cells import Cell
from paleoml.studies.prospecting.fitting import Trainer
from paleoml.studies.prospecting.inputs.data import ProspectingData
from paleoml.studies.prospecting.mapping import SceneMap
from paleoml.studies.prospecting.methods.importance import band_importance


@dataclass
class Replication:
    """Outputs about the clusters, which are numbered from 1, the brightest."""

    target: int | None
    tables: dict[str, pd.DataFrame]
    metrics: dict[str, float]
    files: dict[str, Writer]
    notes: list[str] = field(default_factory=list)


def replicate(
    data: ProspectingData, trainer: Trainer, cell: Cell, scene_map: SceneMap
) -> Replication:
    """Describe the clusters of `cell`, which `scene_map` holds."""
    bands, grid = data.scene.band_names, scene_map.grid
    position, labels = trainer.clusters(cell).target, trainer.clustering(cell).labels
    target = None if position is None else position + 1
    clusters = _cluster_table(data, trainer.clustering(cell).centres, scene_map, target)
    sample, seed = trainer.spectra.sample.T, trainer.settings.seed
    importance = partial(band_importance, sample, labels, position, bands, seed)
    paper = Replication(
        target,
        tables={
            "clusters": clusters,
            "band_importance": remembered(("Band importance", cell.key), importance),
            "band_distributions": _distributions(trainer, labels, bands),
            "kmeans_agreement": _agreement(trainer, cell),
        },
        metrics={"wcss": scene_map.wcss},
        files={"maps/clusters.tif": scene_map.write_clusters},
    )
    if target is None:
        return paper
    paper.metrics["target_area_percent"] = clusters["area_percent"][target - 1]
    paper.files["maps/target_cluster.tif"] = lambda path: write_cog(
        path, _binary(scene_map.clusters, target), grid, "target cluster", nodata=255
    )
    if data.sites:
        _add_confusion(paper, data.sites.used, trainer, cell, scene_map)
    return paper


def _add_confusion(
    paper: Replication, places: pd.DataFrame, trainer: Trainer, cell: Cell, scene_map: SceneMap
) -> None:
    """Judge the cluster that the sites known before the survey would have chosen."""
    earlier = trainer.is_site.copy()
    earlier[: len(places)] &= (places["survey"] == "before").to_numpy()
    rows = np.flatnonzero(earlier if earlier.any() else trainer.is_site)
    target = 1 + (trainer.clusters(cell, rows).target or 0)
    match_m, pixels = trainer.settings.match_m, places[["column", "row"]].to_numpy()
    near = near_target(scene_map.clusters, target, pixels, scene_map.grid.pixel_m, match_m)
    rules = {
        "inside a target pixel": scene_map.clusters_at(places) == target,
        f"within {match_m:g} m of one": near,
    }
    confusion = paper.tables["confusion"] = confusion_table(places, rules)
    overall = confusion[confusion["survey"] == "all"].to_dict("records")
    for rule, row in zip(("inside", "near"), overall, strict=True):
        for name in ("tp", "fp", "fn", "tn", "accuracy", "sensitivity", "precision"):
            paper.metrics[f"{rule}_{name}"] = row[name]
    if target != paper.target:
        paper.notes.append(
            f"The confusion table judges cluster {target}, which the sites known before the "
            f"survey chose. With the later finds, the target is cluster {paper.target}."
        )


def near_target(
    clusters: NDArray, target: int, pixels: NDArray, pixel_m: tuple[float, float], reach_m: float
) -> NDArray[np.bool_]:
    """Which (column, row) positions are in, or within `reach_m` of the edge of, a target pixel."""
    size = np.array(clusters.shape[::-1])
    reach = reach_m / np.array(pixel_m)
    near = []
    for position in pixels:
        first = np.floor(position - reach).astype(int).clip(min=0)
        last = np.minimum(np.floor(position + reach).astype(int) + 1, size)
        found = np.argwhere(target == clusters[first[1] : last[1], first[0] : last[0]].T) + first
        gaps_m = (np.abs(found + 0.5 - position) - 0.5).clip(min=0) * pixel_m
        near.append((np.hypot(*gaps_m.T) <= reach_m).any())
    return np.array(near, dtype=bool)


def confusion_table(places: pd.DataFrame, predicted: dict[str, NDArray[np.bool_]]) -> pd.DataFrame:
    """Counts and measures for each matching rule, for all places and for each ``survey`` stage."""
    is_site = (places["fossil"] == "yes").to_numpy()
    stages = {"all": np.ones(len(places), dtype=bool)}
    if places["survey"].nunique() > 1:
        stages |= {stage: (places["survey"] == stage).to_numpy() for stage in ("before", "after")}
    return pd.DataFrame(
        {"rule": rule, "survey": stage, **confusion_measures(is_site[rows], flags[rows])}
        for (rule, flags), (stage, rows) in product(predicted.items(), stages.items())
    )


def confusion_measures(
    is_site: NDArray[np.bool_], is_flagged: NDArray[np.bool_]
) -> dict[str, float]:
    """The four counts and the usual ratios. A ratio of nothing is NaN."""
    tn, fp, fn, tp = np.bincount(2 * is_site + is_flagged, minlength=4).tolist()
    ratios = {
        "accuracy": (tp + tn, tp + fp + fn + tn),
        "sensitivity": (tp, tp + fn),
        "specificity": (tn, tn + fp),
        "precision": (tp, tp + fp),
        "negative_predictive_value": (tn, tn + fn),
        "false_positive_rate": (fp, fp + tn),
        "false_negative_rate": (fn, fn + tp),
        "false_discovery_rate": (fp, fp + tp),
        "f1": (2 * tp, 2 * tp + fp + fn),
        "matthews": (tp * tn - fp * fn, ((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)) ** 0.5),
    }
    counts = {"tp": tp, "fp": fp, "fn": fn, "tn": tn}
    return counts | {
        name: part / whole if whole else np.nan for name, (part, whole) in ratios.items()
    }


def _agreement(trainer: Trainer, mapped: Cell) -> pd.DataFrame:
    """Compare each run of k-means with the one that is mapped, on the sampled pixels."""
    labels, rows = trainer.clustering(mapped).labels, []
    theirs = labels == trainer.clusters(mapped).target
    for (k, seed), run in trainer.clusterings.items():
        row = {"k": k, "seed": seed, "sample_wcss": run.wcss}
        row["adjusted_rand"] = adjusted_rand_score(labels, run.labels)
        if theirs.any():
            ours = run.labels == trainer.clusters(Cell("kmeans", {"k": k, "seed": seed})).target
            row["target_area_percent"] = 100 * ours.mean()
            row["target_overlap"] = (ours & theirs).sum() / (ours | theirs).sum()
        rows.append(row)
    return pd.DataFrame(rows)


def _cluster_table(
    data: ProspectingData, centres: NDArray, scene_map: SceneMap, target: int | None
) -> pd.DataFrame:
    numbers = np.arange(1, len(centres) + 1)
    sizes = np.array([np.count_nonzero(scene_map.clusters == int(number)) for number in numbers])
    table = pd.DataFrame({"cluster": numbers, "is_target": numbers == target})
    table["area_ha"] = sizes * scene_map.grid.pixel_ha
    table["area_percent"] = 100 * sizes / sizes.sum()
    if data.sites:
        for column, fossil in (("fossil_sites", "yes"), ("non_localities", "no")):
            own = scene_map.clusters_at(data.sites.used[data.sites.used["fossil"] == fossil])
            table[column] = (own[:, None] == numbers).sum(axis=0)
    for band, means in zip(data.scene.band_names, centres.T, strict=True):
        table[f"mean_{band}"] = means
    return table


def _distributions(trainer: Trainer, labels: NDArray, bands: list[str]) -> pd.DataFrame:
    spectra = trainer.spectra
    groups = {"fossil sites": spectra.places[:, trainer.is_site]} | {
        f"cluster {label + 1}": spectra.sample[:, labels == label] for label in np.unique(labels)
    }
    rows = [
        [band, group, values.shape[1], *np.percentile(values[at], [5, 25, 50, 75, 95])]
        for (at, band), (group, values) in product(enumerate(bands), groups.items())
        if values.size
    ]
    return pd.DataFrame(
        rows, columns=["band", "group", "pixels", "p5", "p25", "median", "p75", "p95"]
    )


def _binary(clusters: NDArray[np.uint8], target: int) -> NDArray[np.uint8]:
    binary = (clusters == target).view(np.uint8)
    binary[clusters == 0] = 255
    return binary
