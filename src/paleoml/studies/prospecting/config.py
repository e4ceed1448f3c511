"""The inputs and settings of the prospecting study."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, field_validator, model_validator

from paleoml.core.config import BaseInputs, BasePredictOptions, BaseSettings, Grid, Section

EXAMPLE = "--image landsat_scene/ --sites sites.csv"


class ImageOptions(Section):
    """How to read an image, in training and in prediction."""

    bands: list[str] = Field(
        default=[],
        description="What a stacked file's bands hold, in order, such as blue,green,red,nir.",
    )
    sensor: str | None = Field(
        default=None,
        description="The satellite, if the files do not say: landsat5, landsat8, sentinel2, aster.",
    )
    scale: float | None = Field(
        default=None, gt=0, description="Reflectance is stored value × scale + offset."
    )
    offset: float | None = Field(default=None, description="Added after scaling, such as -0.1.")
    mask: Path | None = Field(
        default=None, description="A quality layer, or a raster that is 0 where ground is usable."
    )
    elevation: Path | None = Field(
        default=None, description="A raster of heights in metres, for slope and aspect."
    )
    area: Path | None = Field(default=None, description="Crop to these polygons: GeoJSON or KML.")
    bounds: str | None = Field(
        default=None, description="Crop to west,south,east,north, in degrees or the image's CRS."
    )

    def reading(self) -> dict[str, Any]:
        """These options alone, as `paleoml.io.geo.rasters.open_scene` takes them."""
        return {name: getattr(self, name) for name in ImageOptions.model_fields}

    @field_validator("bands")
    @classmethod
    def _split_commas(cls, names: list[str]) -> list[str]:
        return [part.strip() for name in names for part in name.split(",")]

    @field_validator("bounds", mode="before")
    @classmethod
    def _join_numbers(cls, bounds: object) -> object:
        return ",".join(map(str, bounds)) if isinstance(bounds, list | tuple) else bounds


class WalkedOptions(Section):
    """The ground that has been searched, which no plan offers again."""

    walked: list[Path] = Field(
        default=[], description="Ground already searched: GPX tracks, polygons or a patch file."
    )
    walked_m: float = Field(
        default=30, ge=0, le=500, description="How far to each side of a track was searched."
    )


class _Files(BaseInputs):
    image: Path = Field(description="A stacked GeoTIFF, or a Landsat or Sentinel-2 folder.")
    sites: Path | None = Field(
        default=None,
        description="Known sites: CSV, Excel, GeoJSON, GPX or KML. Without them, plan a scouting "
        "of the image's clusters.",
    )
    sites_crs: str | None = Field(
        default=None, description="The sites' CRS, if neither WGS84 nor the image's: EPSG:32736."
    )
    sheet: str | None = Field(default=None, description="The workbook's sheet with the sites.")


class Inputs(WalkedOptions, ImageOptions, _Files):
    """An image, and the places in it that have been searched."""


class KMeansGrid(Grid):
    """The published method. The first `k` gives the cluster maps and tables."""

    k: list[Annotated[int, Field(ge=2, le=100)]] = Field(default=[8])
    seed: list[Annotated[int, Field(ge=0)]] = Field(default=[0, 1, 2])


class LogisticGrid(Grid):
    """A linear score. A larger ridge `penalty` gives a simpler one."""

    penalty: list[PositiveFloat] = Field(default=[15, 3])


class KernelGrid(Grid):
    """Likeness to the known sites. A larger `width` accepts less similar ground."""

    width: list[PositiveFloat] = Field(default=[2, 1])


class EnsembleGrid(Grid):
    """The mean of a logistic and a kernel model."""

    penalty: list[PositiveFloat] = Field(default=[15])
    width: list[PositiveFloat] = Field(default=[2])


class Grids(Section):
    """The cells to try. The first is kept unless another is clearly better."""

    ensemble: EnsembleGrid = EnsembleGrid()
    logistic: LogisticGrid = LogisticGrid()
    kernel: KernelGrid = KernelGrid()
    kmeans: KMeansGrid = KMeansGrid()


class Settings(BaseSettings):
    """How to train, judge and plan."""

    method: Literal["auto", "kmeans", "logistic", "kernel", "ensemble"] = Field(
        default="auto", description="The method to save."
    )
    budget_percent: float = Field(
        default=5, gt=0, lt=100, description="A site is found if in this best share of the map."
    )
    buffer_m: float = Field(
        default=250, ge=0, description="Points this near a held-out site are left out with it."
    )
    match_m: float = Field(
        default=30, gt=0, le=1000, description="Reach of the confusion table's looser rule."
    )
    survey_ha: PositiveFloat | None = Field(
        default=None, description="Area of the survey plan. Default: the budget, up to 500 ha."
    )
    non_locality_weight: float = Field(
        default=0.25, ge=0, lt=1, description="The non-localities' share of the negative weight."
    )
    target_cluster: int | None = Field(
        default=None, ge=1, description="Plan for this k-means cluster, whatever the sites say."
    )
    scouting_stops: int = Field(
        default=3, ge=1, le=50, description="Waypoints in each cluster, when there are no sites."
    )
    grid: Grids = Grids()

    @model_validator(mode="after")
    def _check_target(self) -> "Settings":
        k = self.grid.kmeans.k[0]
        if self.target_cluster and self.target_cluster > k:
            raise ValueError(
                f"target_cluster is {self.target_cluster}, but there are {k} clusters."
            )
        if self.target_cluster and self.method not in ("auto", "kmeans"):
            raise ValueError(f"target_cluster is for kmeans, not for the method {self.method}.")
        return self


class PredictOptions(WalkedOptions, ImageOptions, BasePredictOptions):
    """How to read a new image, and whether to plan a survey of it."""

    survey_ha: float | None = Field(
        default=None, gt=0, description="Also write a survey plan of this area, beside the GeoTIFF."
    )
