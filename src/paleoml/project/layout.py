"""A project's data sets, and where each one's files live."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from paleoml.core.configuration import Configuration, configure, read_yaml
from paleoml.core.places import enclosing_project
from paleoml.core.study import STUDIES, find_study
from paleoml.errors import PaleomlError, suggestion

PARAMS = "params.yaml"
LOCK = "dvc.lock"
OVERVIEW = Path("reports/index.html")

# The key of params.yaml that lists the sets which the pipeline downloads.
_PUBLISHED = "published"


@dataclass(frozen=True)
class Dataset:
    """One entry of ``params.yaml``. Its paths are relative to `root`."""

    root: Path
    study: str
    name: str
    entry: dict[str, Any]

    @property
    def raw(self) -> Path:
        """The folder of input files."""
        return Path("data/raw", self.study, self.name)

    @property
    def pointer(self) -> Path:
        """The file by which Git knows the version of data that ``paleoml add`` brought in."""
        return Path("data/raw", self.study, f"{self.name}.dvc")

    @property
    def validated(self) -> Path:
        """The record of which files passed validation."""
        return Path("data/validated", self.study, self.name, "validation.json")

    @property
    def features(self) -> Path:
        """The features, for a study that has them."""
        return Path("data/features", self.study, self.name)

    @property
    def model(self) -> Path:
        """The bundle."""
        return Path("models", self.study, self.name)

    @property
    def metrics(self) -> Path:
        """The headline figures, for ``dvc metrics``."""
        return Path("reports/metrics", self.study, f"{self.name}.json")

    @property
    def plot(self) -> Path:
        """The grid's scores, for ``dvc plots``."""
        return Path("reports/plots", self.study, f"{self.name}.csv")

    def configuration(self, *sections: str) -> Configuration:
        """The entry, checked; or only some of its sections, for a stage that reads no others."""
        entry = {key: value for key, value in self.entry.items() if key in sections or not sections}
        where = f"{PARAMS}, {self.study}.{self.name}"
        try:
            configuration = configure(self.study, entry, folder=self.root / self.raw)
        except PaleomlError as error:
            raise PaleomlError(f"{where}: {error}") from None
        for field, path in configuration.inputs.files().items():
            if ".." in path.parts or not path.is_relative_to(self.root / self.raw):
                raise PaleomlError(
                    f"{where}: {field} is outside {self.raw}, where DVC would not see it change. "
                    "Bring it in with 'paleoml add'."
                )
        return configuration


@dataclass(frozen=True)
class Project:
    """A folder with ``params.yaml`` and ``dvc.yaml``."""

    root: Path

    @classmethod
    def find(cls) -> "Project":
        """The project that holds the working folder."""
        root = enclosing_project()
        if root is None or not (root / PARAMS).is_file():
            raise PaleomlError(
                "This folder is not in a paleoml project. Go to one, or make one with "
                "'paleoml init FOLDER'."
            )
        return cls(root)

    def datasets(self) -> list[Dataset]:
        """Every data set in ``params.yaml``."""
        params = read_yaml(self.root / PARAMS)
        params.pop(_PUBLISHED, None)
        for study, entries in params.items():
            find_study(str(study))
            if not isinstance(entries, dict) or not all(
                isinstance(entry, dict) for entry in entries.values()
            ):
                raise PaleomlError(
                    f"{PARAMS}: {study} must hold data sets by name, each with its inputs. "
                    f"For none, write '{study}: {{}}'."
                )
        return [
            Dataset(self.root, study, str(name), entry)
            for study in STUDIES
            for name, entry in params.get(study, {}).items()
        ]

    def test_sets(self) -> list[Dataset]:
        """The data sets that are downloaded only to test a model on."""
        params = read_yaml(self.root / PARAMS)
        return [
            Dataset(self.root, study, name, {})
            for name, study in params.get(_PUBLISHED, {}).items()
            if name not in params.get(study, {})
        ]

    def dataset(self, study: str, name: str) -> Dataset:
        """One data set of a study."""
        named = {each.name: each for each in self.datasets() if each.study == study}
        if name not in named:
            raise PaleomlError(f"{PARAMS} has no {study}.{name}. {suggestion(name, named)}")
        return named[name]

    def bundle_folders(self) -> list[Path]:
        """The bundles that have been trained or pulled."""
        return sorted(path.parent for path in self.root.glob("models/*/[!.]*/manifest.json"))
