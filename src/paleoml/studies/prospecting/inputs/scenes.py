"""Open the scene that a user's options describe."""

from pathlib import Path

from paleoml.io.geo.areas import crop_to_bounds, crop_to_polygons
from paleoml.io.geo.rasters import Scene, open_scene
from paleoml.studies.prospecting.config import ImageOptions


def open_cropped(image: Path, options: ImageOptions) -> Scene:
    """The image with its mask and elevation, cropped to the area of interest."""
    scene = open_scene(image, bands=options.bands, mask=options.mask, elevation=options.elevation)
    if options.bounds:
        scene = crop_to_bounds(scene, options.bounds)
    return crop_to_polygons(scene, options.area) if options.area else scene
