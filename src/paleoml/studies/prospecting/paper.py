"""The paper's own analysis: the clusters, their target, and how well it matches the sites."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import adjusted_rand_score

from paleoml.core.results import Writer
from paleoml.io.geo.exports import write_cog
from paleoml.studies.prospecting.candidates import ClusterCandidate
from paleoml.studies.prospecting.config import Settings
from paleoml.studies.prospecting.confusion import confusion_table, near_target
from paleoml.studies.prospecting.fitting import Fitted
from paleoml.studies.prospecting.importance import band_importance
from paleoml.studies.prospecting.mapping import SceneMap


@dataclass(frozen=True)
class Replication:
    """Outputs about the clusters, which are numbered from 1, the brightest."""

    target: int
    site_clusters: NDArray
    tables: dict[str, pd.DataFrame]
    metrics: dict[str, float]
    files: dict[str, Writer]
    notes: list[str]


def replicate(
    fitted: Fitted, scene_map: SceneMap, places: pd.DataFrame, settings: Settings
) -> Replication:
    """Describe the clusters of `scene_map`, given the searched places that were used."""
    cell, is_site, grid = fitted.clusters, fitted.folds.is_site, scene_map.grid
    earlier = is_site & (places["survey"] == "before").to_numpy()
    target, first_target = (
        cell.fit(sites).target + 1 for sites in (is_site, earlier if earlier.any() else is_site)
    )
    pixels = places[["column", "row"]].to_numpy()
    own = scene_map.clusters[pixels[:, 1].astype(int), pixels[:, 0].astype(int)]
    near = near_target(scene_map.clusters, first_target, pixels, grid.pixel_m, settings.match_m)
    rules = {
        "inside a target pixel": own == first_target,
        f"within {settings.match_m:g} m of one": near,
    }
    confusion = confusion_table(places, rules)
    clusters = _cluster_table(fitted, scene_map, own, target)
    importance = band_importance(
        fitted.spectra.sample.T,
        cell.clustering.labels,
        target - 1,
        fitted.model.bands,
        settings.seed,
    )
    overall = confusion[confusion["survey"] == "all"].to_dict("records")
    metrics = {
        "wcss": scene_map.wcss,
        "target_area_percent": clusters["area_percent"][target - 1],
        **{
            f"{rule}_{name}": row[name]
            for rule, row in zip(("inside", "near"), overall, strict=True)
            for name in ("tp", "fp", "fn", "tn", "accuracy", "sensitivity", "precision")
        },
    }
    files: dict[str, Writer] = {
        "maps/clusters.tif": lambda path: write_cog(
            path, scene_map.clusters, grid, "cluster", nodata=0
        ),
        "maps/target_cluster.tif": lambda path: write_cog(
            path, _binary(scene_map.clusters, target), grid, "target cluster", nodata=255
        ),
    }
    note = (
        f"The confusion table judges cluster {first_target}, which the sites known before the "
        f"survey chose. With the later finds, the target is cluster {target}."
    )
    tables = {"confusion": confusion, "clusters": clusters, "band_importance": importance}
    tables |= {"band_distributions": _distributions(fitted), "kmeans_agreement": agreement(fitted)}
    return Replication(target, own, tables, metrics, files, [note] * (target != first_target))


def agreement(fitted: Fitted) -> pd.DataFrame:
    """Compare each run of k-means with the one that is mapped, on the sampled pixels."""

    def in_target(cell: ClusterCandidate) -> NDArray[np.bool_]:
        return cell.clustering.labels == cell.fit(fitted.folds.is_site).target

    mapped, rows = fitted.clusters, []
    for (k, seed), clustering in fitted.clusterings.items():
        ours, theirs = (
            in_target(ClusterCandidate({}, clustering, fitted.spectra)),
            in_target(mapped),
        )
        rows.append(
            {
                "k": k,
                "seed": seed,
                "sample_wcss": clustering.wcss,
                "target_area_percent": 100 * ours.mean(),
                "adjusted_rand": adjusted_rand_score(mapped.clustering.labels, clustering.labels),
                "target_overlap": (ours & theirs).sum() / (ours | theirs).sum(),
            }
        )
    return pd.DataFrame(rows)


def _cluster_table(fitted: Fitted, scene_map: SceneMap, own: NDArray, target: int) -> pd.DataFrame:
    centres, is_site = fitted.clusters.clustering.centres, fitted.folds.is_site
    numbers = np.arange(1, len(centres) + 1)
    sizes = np.array([np.count_nonzero(scene_map.clusters == int(number)) for number in numbers])
    counts = {
        "cluster": numbers,
        "is_target": numbers == target,
        "area_ha": sizes * scene_map.grid.pixel_ha,
        "area_percent": 100 * sizes / sizes.sum(),
        "fossil_sites": (own[is_site, None] == numbers).sum(axis=0),
        "non_localities": (own[~is_site, None] == numbers).sum(axis=0),
    }
    means = {f"mean_{band}": centres[:, at] for at, band in enumerate(fitted.model.bands)}
    return pd.DataFrame(counts | means)


def _distributions(fitted: Fitted) -> pd.DataFrame:
    labels, spectra = fitted.clusters.clustering.labels, fitted.spectra
    groups = {"fossil sites": spectra.places[:, fitted.folds.is_site]} | {
        f"cluster {label + 1}": spectra.sample[:, labels == label] for label in np.unique(labels)
    }
    rows = [
        [band, group, values.shape[1], *np.percentile(values[at], [5, 25, 50, 75, 95])]
        for (at, band), (group, values) in product(enumerate(fitted.model.bands), groups.items())
    ]
    return pd.DataFrame(
        rows, columns=["band", "group", "pixels", "p5", "p25", "median", "p75", "p95"]
    )


def _binary(clusters: NDArray[np.uint8], target: int) -> NDArray[np.uint8]:
    binary = (clusters == target).view(np.uint8)
    binary[clusters == 0] = 255
    return binary
