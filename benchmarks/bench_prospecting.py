"""A whole simulated scene, from file to map, beside plain scripts.

``python benchmarks/bench_prospecting.py 2000`` uses a smaller side than a Landsat scene's.
"""

import sys

from harness import Bench, main

from paleoml.datasets.simulated.prospecting import write

SIDE = 7800

READ_AND_WRITE = """
import rasterio
with rasterio.open("image.tif", num_threads="all_cpus") as image:
    bands, profile = image.read(), image.profile
with rasterio.open("band.tif", "w", **profile | {"count": 1}, num_threads="all_cpus") as out:
    out.write(bands[0], 1)
"""

# As a skilled user would do it: fit a sample, with enough starts to reach the same WCSS, and then
# assign the strips of the scene on both cores. It holds the whole scene in memory, and so decodes
# it once. Ours decodes it twice, and also scores each pixel and checks it for fill.
PLAIN_KMEANS = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np, rasterio
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits
with rasterio.open("image.tif", num_threads="all_cpus") as image:
    bands, scales, offsets = image.read(), image.scales, image.offsets
    place = {key: image.profile[key] for key in ("crs", "transform", "height", "width")}
with rasterio.open("quality.tif") as quality:
    clear = quality.read(1) & 0b111111 == 0
drawn = np.random.default_rng(0).choice(clear.size, min(clear.size, 55_000), replace=False)
sample = bands.reshape(len(bands), -1)[:, drawn[clear.ravel()[drawn]][:50_000]]
fit = KMeans(8, n_init=36, random_state=0).fit(sample.T.astype("float32"))
clusters = np.zeros(clear.shape, "uint8")
def assign(top):
    rows = slice(top, top + 64)
    pixels = bands[:, rows].reshape(len(bands), -1).T.astype("float32", order="C")
    clusters[rows] = (fit.predict(pixels) + 1).reshape(-1, clear.shape[1]) * clear[rows]
with threadpool_limits(1), ThreadPoolExecutor(2) as pool:
    list(pool.map(assign, range(0, len(clear), 64)))
options = {"driver": "COG", "compress": "deflate", "level": 1, "num_threads": "all_cpus"}
with rasterio.open("plain.tif", "w", count=1, dtype="uint8", overview_resampling="nearest",
                   **options, **place) as out:
    out.write(clusters, 1)
np.save("plain_centres.npy", fit.cluster_centers_ * scales + offsets)
"""

# What `paleoml train` does to get the cluster map, without its plan and report.
OUR_KMEANS = """
from pathlib import Path
import numpy as np
from paleoml.core import parallel
from paleoml.studies.prospecting import config, fitting, mapping
from paleoml.studies.prospecting.inputs import data
with parallel.workers(), parallel.single_threaded():
    loaded = data.load(config.Inputs(image="image.tif", mask="quality.tif"))
    trainer = fitting.Trainer.of(loaded, config.Settings(target_cluster=1))
    model = trainer.model(trainer.cells[0], loaded, None)
    mapping.map_scene(loaded.scene, model, model.scorer).write_clusters(Path("ours.tif"))
np.save("our_centres.npy", model.scorer.centres)
"""


def run(bench: Bench, side: int = SIDE) -> None:
    write(bench.folder, scale=(side / 240) ** 2)
    scene = f"prospecting, {side} × {side} × 7"
    floor, ours, plain = (
        bench.best_command([sys.executable, "-c", script], repeats)
        for script, repeats in ((READ_AND_WRITE, 3), (OUR_KMEANS, 3), (PLAIN_KMEANS, 3))
    )

    def against_floor(seconds: float) -> str:
        return f"{seconds / floor.seconds:.1f} times one read and write"

    bench.record(f"{scene}: read once and write one band", floor)
    note = f"{against_floor(ours.seconds)}; WCSS {100 * (_wcss_ratio(bench) - 1):+.3f}%"
    bench.record(f"{scene}: k-means, file to map", ours, plain, note)
    image = ["image.tif", "--mask", "quality.tif"]
    for method in ("kmeans", "auto"):
        train = ["train", "prospecting", "--image", *image, "--sites", "sites.csv", "--no-track"]
        timing = bench.paleoml(*train, "--method", method, "--out", method)
        note = f"with validation, three maps, plan and report; {against_floor(timing.seconds)}"
        bench.record(f"{scene}: train {method}", timing, note=note)
        timing = bench.paleoml("predict", method, *image, "--out", f"{method}.tif")
        bench.record(f"{scene}: predict {method}", timing, note=against_floor(timing.seconds))


def _wcss_ratio(bench: Bench) -> float:
    """Ours over the plain script's, on every clear pixel and in double precision."""
    import numpy as np
    from scipy.spatial.distance import cdist

    from paleoml.io.geo.rasters import open_scene

    scene = open_scene(bench.folder / "image.tif", mask=bench.folder / "quality.tif")
    both = [np.load(bench.folder / f"{whose}_centres.npy") for whose in ("our", "plain")]
    sums = np.zeros(2)
    for strip in scene.strips():
        with scene.reader() as reader:
            block = reader.read(strip)
        pixels = block.values(*np.nonzero(block.clear)).T
        sums += [cdist(centres, pixels, "sqeuclidean").min(axis=0).sum() for centres in both]
    return sums[0] / sums[1]


if __name__ == "__main__":
    main(lambda bench: run(bench, *map(int, sys.argv[1:])))
