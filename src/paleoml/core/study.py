"""The studies, and the way to their modules. `paleoml.core.contract` says what those hold."""

from dataclasses import dataclass
from importlib import import_module, metadata
from types import ModuleType

from paleoml.errors import PaleomlError, suggestion


@dataclass(frozen=True)
class Study:
    """A study's name and purpose, and the way to its modules."""

    name: str
    purpose: str
    extra_packages: tuple[str, ...] = ()
    parent: str = "paleoml.studies"

    @property
    def config(self) -> ModuleType:
        """The study's configuration classes, which need no optional package."""
        return import_module(f"{self.parent}.{self.name}.config")

    @property
    def has_features(self) -> bool:
        """Whether the study has a features stage."""
        return hasattr(self.config, "Features")

    def require_installed(self) -> None:
        """Say how to install the study's optional packages, if any is missing."""
        missing = [name for name in self.extra_packages if not _is_installed(name)]
        if missing:
            raise PaleomlError(
                f"The {self.name} study needs {', '.join(missing)}. In a copy of paleoml's "
                f'source, run: pip install ".[{self.name}]"'
            )

    def module(self, name: str) -> ModuleType:
        """One of the study's working modules."""
        return import_module(f"{self.parent}.{self.name}.{name}")


STUDIES = {
    study.name: study
    for study in (
        Study("climate", "past climate from fossil mammals, pollen or microfossils"),
        Study("distribution", "taxa that are probably missing from sites"),
        Study("prospecting", "promising ground in satellite images"),
        Study("shape", "identifying bones by scans or landmarks", ("gudhi", "pot", "trimesh")),
        Study("taxonomy", "grouping and identifying specimens by measured traits"),
    )
}


def find_study(name: str) -> Study:
    """The study of this name."""
    if name not in STUDIES:
        raise PaleomlError(f"There is no study {name!r}. {suggestion(name, STUDIES)}")
    return STUDIES[name]


def _is_installed(package: str) -> bool:
    return any(True for _ in metadata.distributions(name=package))
