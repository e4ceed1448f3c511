"""Whole faunas: relative abundances, companionship, and rise and decline."""

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from paleoml.io.occurrences.reader import Occurrences
from paleoml.studies.distribution.methods.assemblages import Assemblages
from paleoml.studies.distribution.methods.recommender import PRESENT_SCORE
from paleoml.studies.distribution.methods.wmf import WeightedFactorisation
from paleoml.studies.distribution.model import DistributionModel
from paleoml.studies.distribution.outputs.findings import cell_labels

_COMPANIONS = 5
_TAXA_PER_BLOCK = 500
_MOST_BINS, _SITES_PER_BIN, _SCORED_PER_BIN = 16, 10, 300


def relative_abundances(
    model: WeightedFactorisation, found: Occurrences, sites: Assemblages
) -> pd.DataFrame:
    """Share each site out among its taxa, by how far their scores exceed 0.5.

    This is the paper's equation 1, clipped at zero and made to sum to one. A site where no taxon
    exceeds 0.5 gets no shares. Where the file has counts, their shares are given too.
    """
    rows, columns = sites.cells
    scores = np.einsum("ij,ij->i", model.site_factors_[rows], model.taxon_factors_[columns])
    excess = pd.Series(np.maximum(scores - PRESENT_SCORE, 0))
    table = cell_labels(found, rows, columns).assign(
        score=scores, relative_abundance=excess / excess.groupby(rows).transform("sum")
    )
    if found.abundance is not None:
        counts = pd.Series(found.abundance.data)
        table["counted_share"] = counts / counts.groupby(rows).transform("sum")
    return table


def taxon_profiles(model: WeightedFactorisation) -> np.ndarray:
    """Give unit vectors whose dot products are the correlations of taxa's scores over the sites."""
    centred = model.site_factors_ - model.site_factors_.mean(axis=0, dtype=float)
    profiles = model.taxon_factors_ @ np.linalg.qr(centred).R.T
    return profiles / np.maximum(np.linalg.norm(profiles, axis=1, keepdims=True), 1e-30)


def companionship(
    model: WeightedFactorisation, sites: Assemblages, taxa: list[str]
) -> pd.DataFrame:
    """List the taxa whose scores rise and fall most nearly with each taxon's."""
    profiles, names, tables = taxon_profiles(model), np.array(taxa, dtype=object), []
    by_taxon = sites.presence.T.tocsr()
    for start in range(0, len(taxa), _TAXA_PER_BLOCK):
        block = np.arange(start, min(start + _TAXA_PER_BLOCK, len(taxa)))
        correlations = profiles[block] @ profiles.T
        correlations[block - start, block] = -np.inf
        best = np.argsort(-correlations, axis=1, kind="stable")[
            :, : min(_COMPANIONS, len(taxa) - 1)
        ]
        one, other = np.repeat(block, best.shape[1]), best.ravel()
        columns = {
            "taxon": names[one],
            "companion": names[other],
            "correlation": correlations[one - start, other],
            "shared_sites": by_taxon[one].multiply(by_taxon[other]).sum(axis=1).astype(int),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def companionship_tree(model: WeightedFactorisation, columns: np.ndarray) -> np.ndarray:
    """Cluster some taxa by average linkage on one minus their correlation."""
    halved_squares = pdist(taxon_profiles(model)[columns], "sqeuclidean") / 2
    return hierarchy.linkage(halved_squares, "average")


def through_time(model: DistributionModel, paper: WeightedFactorisation) -> pd.DataFrame:
    """Give each taxon's share of sites, mean probability and mean wmf score, in bins of age.

    The bins hold about equal numbers of sites, so that no point rests on one or two.
    """
    middle = pd.Series(model.sites.ages.mean(axis=1)).dropna()
    n_bins = np.clip(len(middle) // _SITES_PER_BIN, 2, _MOST_BINS)
    bins = (middle.rank(ascending=False) - 0.5) * n_bins // len(middle)
    tables = []
    for _, ages in middle.groupby(bins):
        sites = model.sites[ages.index.to_numpy()]
        scores = model.recommender.transform(sites[sites.sample(_SCORED_PER_BIN, 0)])
        columns = {
            "taxon": model.taxa,
            "mean_age_ma": ages.mean(),
            "max_age_ma": ages.max(),
            "min_age_ma": ages.min(),
            "sites": len(sites),
            "share_recorded": sites.occupancy / len(sites),
            "mean_probability": model.calibration(scores).mean(axis=0),
            "mean_wmf_score": paper.taxon_factors_ @ paper.site_factors_[sites.own].mean(axis=0),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
