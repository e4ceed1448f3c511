"""How far a record lies from its taxon's other records, in age and in place."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from paleoml.bundle.storage import storable
from paleoml.modelling.spatial import great_circle_km, nearest_km
from paleoml.studies.distribution.methods.assemblages import Assemblages
from paleoml.studies.distribution.methods.ranges import plausible_ranges

# A record is isolated at three times the distance within which nine in ten have a neighbour.
# That marks about one record in a hundred of the NOW database's carnivores.
_ISOLATED = 3
_USUAL_SHARE = 0.9
# Positions are kept to about 10 km, so shorter distances than a few times that mean little.
_LEAST_USUAL_KM = 50
_SAMPLED_SITES = 2_000
_RECORDS_PER_BLOCK = 500


@storable("distribution.outliers")
@dataclass
class Outliers:
    """The ranges of the training table, and how far each of its records lies from the others.

    An excess above 1 is suspicious. For age, it is the distance beyond the taxon's other records
    as a share of the distance to its plausible bound.
    """

    ends: np.ndarray
    bounds: np.ndarray
    usual_km: float
    training: pd.DataFrame

    @classmethod
    def of(cls, sites: Assemblages) -> "Outliers":
        """Measure each training record against the others."""
        rows, columns = sites.cells
        all_ends, all_bounds = sites.middle_age_ranges(), plausible_ranges(sites)
        ends, bounds, ranges = all_ends[columns], all_bounds[columns], sites.age_ranges()[columns]
        for end, sign in enumerate((1, -1)):
            ages = pd.Series(sign * sites.ages.mean(axis=1)[rows])
            is_end = (ages.groupby(columns).rank(method="first", ascending=False) == 1).to_numpy()
            others, taxa = sites.without(is_end), columns[is_end]
            ends[is_end, end] = others.middle_age_ranges()[taxa, end]
            bounds[is_end, end] = plausible_ranges(others)[taxa, end]
            ranges[is_end, end] = others.age_ranges()[taxa, end]
        apart = _nearest_other_km(sites, sites)
        usual = (
            np.quantile(apart[np.isfinite(apart)], _USUAL_SHARE) if np.isfinite(apart).any() else 0
        )
        usual = float(max(usual, _LEAST_USUAL_KM))
        measured = _excesses(sites, sites, ends, bounds, apart, usual)
        measured["others_max_age_ma"], measured["others_min_age_ma"] = ranges.T
        return cls(all_ends, all_bounds, usual, measured)

    def measure_new(self, training: Assemblages, sites: Assemblages) -> pd.DataFrame:
        """Measure the records of sites that are not in the training table."""
        columns, apart = sites.cells[1], _nearest_other_km(training, sites)
        ends, bounds = self.ends[columns], self.bounds[columns]
        measured = _excesses(training, sites, ends, bounds, apart, self.usual_km)
        measured["others_max_age_ma"], measured["others_min_age_ma"] = training.age_ranges()[
            columns
        ].T
        return measured


def _excesses(
    training: Assemblages,
    sites: Assemblages,
    ends: np.ndarray,
    bounds: np.ndarray,
    apart_km: np.ndarray,
    usual_km: float,
) -> pd.DataFrame:
    ages = sites.ages[sites.cells[0]]
    # A site has the benefit of the doubt: the end of its ages nearer to the range counts.
    beyond = (ages[:, ::-1] - ends) * [1, -1]
    allowed = np.maximum((bounds - ends) * [1, -1], 1e-9)
    middle = ages.mean(axis=1)
    place = np.nan_to_num(apart_km) / (_ISOLATED * usual_km)
    far = np.flatnonzero(place > 0.25)
    for start in range(0, len(far), _RECORDS_PER_BLOCK):
        some = far[start : start + _RECORDS_PER_BLOCK]
        place[some] *= 1 - _chance_of_isolation(training, sites, some, apart_km[some])
    return pd.DataFrame(
        {
            "age_excess": np.nan_to_num(beyond / allowed).max(axis=1, initial=0),
            "place_excess": place,
            "extends_range": (middle > ends[:, 0]) | (middle < ends[:, 1]),
            "nearest_other_km": apart_km,
        }
    )


def _nearest_other_km(training: Assemblages, sites: Assemblages) -> np.ndarray:
    """Give each record's distance from its taxon's nearest record at another site."""
    (rows, columns), by_taxon = sites.cells, training.presence.T.tocsr()
    apart = np.full(len(rows), np.nan)
    is_located = np.isfinite(training.lonlat).all(axis=1)
    located = np.flatnonzero(np.isfinite(sites.lonlat[rows]).all(axis=1))
    # Among the training sites, the nearest is the record itself.
    nth = 2 if sites is training else 1
    for taxon, positions in pd.Series(located).groupby(columns[located]).indices.items():
        others = by_taxon.indices[by_taxon.indptr[taxon] : by_taxon.indptr[taxon + 1]]
        others, records = others[is_located[others]], located[positions]
        if len(others) >= nth:
            distances = nearest_km(sites.lonlat[rows[records]], training.lonlat[others], nth)[0]
            apart[records] = distances[:, -1]
    return apart


def _chance_of_isolation(
    training: Assemblages, sites: Assemblages, records: np.ndarray, apart_km: np.ndarray
) -> np.ndarray:
    """Give the chance that all other finds miss the sites that are nearer, and of the right age.

    It is high where a record is far from the others only because its region is little sampled.
    """
    rows, taxa = (cells[records] for cells in sites.cells)
    located = training[np.flatnonzero(np.isfinite(training.lonlat).all(axis=1))]
    located = located[located.sample(_SAMPLED_SITES, 0)]
    middle, ranges = located.ages.mean(axis=1), training.age_ranges()[taxa]
    is_coeval = ~((middle > ranges[:, :1]) | (middle < ranges[:, 1:]))
    chances = is_coeval * located.richness
    is_nearer = great_circle_km(sites.lonlat[rows], located.lonlat) < apart_km[:, None] - 1e-6
    is_nearer &= located.own != sites.own[rows, None]
    share = (chances * is_nearer).sum(axis=1) / (chances.sum(axis=1) + 1)
    return (1 - share) ** (training.occupancy[taxa] - (sites is training))
