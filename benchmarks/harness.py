"""Timing and peak memory, for the benchmarks.

Each ``bench_<name>.py`` has ``run(bench)``, and ends with ``main(run)`` so that it runs alone.
"""

import compileall
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]
#: The commit of paleoml 0.1.
BEFORE = "55b9612"

_SAMPLE_SECONDS = 0.5


@dataclass
class Timing:
    """Wall time, and the peak memory of a command with its workers."""

    seconds: float
    peak_mb: float | None = None


@dataclass
class Bench:
    """Collects measurements. `folder` is for scratch files."""

    folder: Path
    rows: list[dict[str, object]] = field(default_factory=list)

    def call(self, function: Callable[[], object], repeats: int = 1) -> Timing:
        """The best time of a function, in this process."""
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            function()
            times.append(time.perf_counter() - start)
        return Timing(min(times))

    def command(self, arguments: Sequence[object], cwd: Path | None = None) -> Timing:
        """Time a program, and sample the memory of it and its workers."""
        start, peak = time.perf_counter(), 0
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                list(map(str, arguments)),
                cwd=cwd or self.folder,
                env=os.environ | {"PATH": path},
                stdout=output,
                stderr=output,
            )
            while process.poll() is None:
                peak = max(peak, _memory_bytes(process.pid))
                _wait(process)
            seconds = time.perf_counter() - start
            if process.returncode:
                output.seek(0)
                raise RuntimeError(f"{arguments} failed:\n{output.read().decode()}")
        return Timing(seconds, peak / 1e6)

    def best_command(self, arguments: Sequence[object], repeats: int) -> Timing:
        """The quickest of several runs, for a program too short to time once."""
        return min((self.command(arguments) for _ in range(repeats)), key=lambda t: t.seconds)

    def paleoml(self, *arguments: object, cwd: Path | None = None) -> Timing:
        """Time the command line."""
        return self.command([sys.executable, "-m", "paleoml", *arguments], cwd)

    def checkout(self, commit: str, name: str) -> Path:
        """A commit's files in a new folder, compiled as an install would leave them."""
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(self.folder / name, filter="data")
        compileall.compile_dir(self.folder / name / "src", quiet=1)
        return self.folder / name

    def paleoml_of(self, root: Path, *arguments: object, cwd: Path | None = None) -> Timing:
        """Time the command line of the source that is under `root`."""
        python = ["env", f"PYTHONPATH={root / 'src'}", sys.executable]
        return self.command([*python, "-m", "paleoml", *arguments], cwd)

    def record(self, name: str, ours: Timing, plain: Timing | None = None, note: str = "") -> None:
        """Keep and print a measurement, beside the plain script's if there is one."""
        row: dict[str, object] = {
            "benchmark": name,
            "seconds": round(ours.seconds, 3),
            "peak_mb": round(ours.peak_mb) if ours.peak_mb else None,
            "plain_seconds": round(plain.seconds, 3) if plain else None,
            "plain_peak_mb": round(plain.peak_mb) if plain and plain.peak_mb else None,
            "times_faster": float(f"{plain.seconds / ours.seconds:.3g}") if plain else None,
            "note": note or None,
        }
        self.rows.append(row)
        figures = ", ".join(f"{key} {value}" for key, value in list(row.items())[1:] if value)
        print(f"{name}: {figures}", flush=True)


def main(run: Callable[[Bench], None]) -> Bench:
    """Run a benchmark in a scratch folder."""
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        run(bench)
    return bench


def _wait(process: subprocess.Popen) -> None:
    deadline = time.perf_counter() + _SAMPLE_SECONDS
    while process.poll() is None and time.perf_counter() < deadline:
        time.sleep(0.005)


def _memory_bytes(pid: int) -> int:
    """Pages that workers share count once, on a system that can tell."""
    try:
        parent = psutil.Process(pid)
        uses = [each.memory_full_info() for each in [parent, *parent.children(recursive=True)]]
    except psutil.Error:
        return 0
    return sum(getattr(use, "pss", use.rss) for use in uses)
