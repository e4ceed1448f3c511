"""What a study provides, so that one runner serves them all.

A study is a package with the modules below, each imported only when it is needed. Its
``__init__.py`` hands them to `meets_contract` under ``TYPE_CHECKING``, so mypy checks that what
one module makes is what the next one takes.

====================  =========================================================================
``config``            `ConfigModule`. It imports pydantic only, since ``--help`` loads it.
``inputs.data``       `DataModule`
``inputs.suite``      `SuiteModule`
``features``          `FeaturesModule`, only if ``config`` has a ``Features`` section
``train``             `TrainModule`, or `TrainOnFeaturesModule`
``outputs.figures``   `FiguresModule`
``predict``           `PredictModule`. It imports every class that the saved model holds.
``evaluate``          `EvaluateModule`
====================  =========================================================================
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol, TypeVar

from paleoml.bundle.plates import Drawing
from paleoml.core.answers import Evaluation, Prediction
from paleoml.core.results import Result
from paleoml.validation.rules import Checked, Finding

Inputs = TypeVar("Inputs")
Data = TypeVar("Data")
Settings = TypeVar("Settings")
Model = TypeVar("Model")
Options = TypeVar("Options")

Inputs_co = TypeVar("Inputs_co", covariant=True)
Data_co = TypeVar("Data_co", covariant=True)
Settings_co = TypeVar("Settings_co", covariant=True)
Options_co = TypeVar("Options_co", covariant=True)
Inputs_contra = TypeVar("Inputs_contra", contravariant=True)
Data_contra = TypeVar("Data_contra", contravariant=True)
Settings_contra = TypeVar("Settings_contra", contravariant=True)
Model_contra = TypeVar("Model_contra", contravariant=True)
Options_contra = TypeVar("Options_contra", contravariant=True)


class ConfigModule(Protocol[Inputs_co, Settings_co, Options_co]):
    """Subclasses of the three bases in `paleoml.core.config`, and a typical command's options."""

    EXAMPLE: str

    @property
    def Inputs(self) -> type[Inputs_co]: ...

    @property
    def Settings(self) -> type[Settings_co]: ...

    @property
    def PredictOptions(self) -> type[Options_co]: ...


class DataModule(Protocol[Inputs_contra, Data_co]):
    """Reads the files. It leaves bad values in place, for the suite to name."""

    def load(self, inputs: Inputs_contra, /) -> Data_co: ...


class SuiteModule(Protocol[Data_contra]):
    """Says what the data must satisfy."""

    def check(self, data: Data_contra, /) -> Iterable[Checked | Finding]: ...


class FeaturesModule(Protocol[Data_contra]):
    """Computes something storable. `cache` outlives the run, for results keyed by content."""

    def compute(self, data: Data_contra, features: Any, cache: Path, /) -> Any: ...


class TrainModule(Protocol[Data_contra, Settings_contra]):
    """Compares the methods, and fits the one to save."""

    def train(self, data: Data_contra, settings: Settings_contra, /) -> Result: ...


class TrainOnFeaturesModule(Protocol[Data_contra, Settings_contra]):
    """The same, for a study with a features stage."""

    def train(self, data: Data_contra, settings: Settings_contra, features: Any, /) -> Result: ...


class FiguresModule(Protocol):
    """Draws a result. It never refits.

    Yield ``functools.partial(function, ...)`` for each plate, where the function returns a `Plate`
    or None. They are drawn side by side, and remembered by their arguments. A plate itself will do.
    """

    def draw(self, result: Result, /) -> Iterable[Drawing]: ...


class PredictModule(Protocol[Model_contra, Options_contra]):
    """Answers for new fossils.

    A model holds no exact position. Where answers need them, the module also has
    ``with_private_files(model, folder)``, which adds them from the bundle's private files.
    """

    def predict(
        self, model: Model_contra, source: Path, options: Options_contra, /
    ) -> Prediction: ...


class EvaluateModule(Protocol[Model_contra, Options_contra]):
    """Scores a saved model on new data, whose true answers are in `truth` or in `source`.

    `trained` is the configuration in the bundle's manifest, which names the label's column.
    """

    def evaluate(
        self,
        model: Model_contra,
        source: Path,
        truth: Path | None,
        options: Options_contra,
        trained: dict[str, Any],
        /,
    ) -> Evaluation: ...


def meets_contract(
    config: ConfigModule[Inputs, Settings, Options],
    data: DataModule[Inputs, Data],
    suite: SuiteModule[Data],
    train: TrainModule[Data, Settings] | TrainOnFeaturesModule[Data, Settings],
    figures: FiguresModule,
    predict: PredictModule[Model, Options],
    evaluate: EvaluateModule[Model, Options] | None = None,
    features: FeaturesModule[Data] | None = None,
) -> None:
    """Have mypy check a study's modules against each other. It is never run."""
