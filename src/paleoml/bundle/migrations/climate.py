"""Upgrades of the climate study's stored objects."""

from typing import Any

import numpy as np

from paleoml.bundle.storage import Upgrades, rebuild

Attributes = dict[str, Any]


def _catalogue(old: Attributes) -> Any:
    new = {"families": [""] * len(old["taxa"]), "units": {}, "uses_congeners": True}
    return rebuild("climate.catalogue", old | new)


def _weighted_averaging(old: Attributes) -> Any:
    return rebuild("climate.weighted-averaging", old | {"power": None})


def _trait_kernel(old: Attributes) -> Any:
    parts = ("centre", "mean", "variances", "axes", "covariances")
    ridge = rebuild("climate.ridge-path", {part: old.pop(f"{part}_") for part in parts})
    return rebuild("climate.trait-kernel", old | {"ridge_": ridge})


def _route(old: Attributes, analogues: Attributes) -> Any:
    """Format 1's intervals depended on the length of a list alone."""

    def bound(squares: np.ndarray) -> Any:
        parts = {"coefficients": np.array([1.0, 0, 0]), "sizes": old["sizes"], "quantiles": squares}
        return rebuild("climate.error-bound", parts)

    own, others = old.pop("half_width") ** 2, old.pop("substituted_half_width") ** 2
    limits = np.interp(old["sizes"], analogues["sizes"], analogues["limits"])
    new = {"bound": bound(own), "added_bound": bound(others - own), "analogue_limit": limits}
    return rebuild("climate.route", old | new)


def _model(old: Attributes) -> Any:
    analogues, catalogue, y = old.pop("analogues"), old.pop("catalogue"), old.pop("site_targets")
    modern = {
        "ids": old.pop("site_ids"),
        "y": y,
        "presence": analogues["names"]["references"],
        "abundance": None,
        "catalogue": catalogue,
        "listed_taxa": catalogue.taxa,
    }
    routes = {key: _route(one, analogues[key.split("/")[0]]) for key, one in old["routes"].items()}
    # Format 1 kept no held-out answers. This R² is where the test against guessing passes at 1%.
    enough = 4 * 2.326**2 / (len(y) + 4 * 2.326**2)
    beats = {link: routes[f"{link}/partial/presence"].score > enough for link in analogues}
    new: Attributes = {
        "routes": routes,
        "beats_guessing": beats,
        "folds": [],
        "blocks": np.arange(len(y)),
    }
    new |= {"weighs_coverage": False, "modern": rebuild("climate.modern", modern)}
    return rebuild("climate.model", old | new)


FROM_FORMAT_1: Upgrades = {
    "climate.catalogue": _catalogue,
    "climate.weighted-averaging": _weighted_averaging,
    "climate.trait-kernel": _trait_kernel,
    "climate.route": dict,
    "climate.analogues": dict,
    "climate.model": _model,
}
