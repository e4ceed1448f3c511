"""The names of the tags that paleoml puts on runs. Stores keep them, so they must not change."""

BUNDLE = "paleoml.bundle"
#: ``training``, or one of its children: ``cell``, ``estimator`` or ``evaluation``.
KIND = "paleoml.kind"
SCORE_PREFIX = "paleoml.score."
#: The artifact that holds the model which takes rows. Runs of paleoml 0.1 have none at first.
MODEL = "paleoml.model"
WRITER = "paleoml.writer"
#: The commit that was checked out during training.
STARTED_FROM = "paleoml.started_from"
#: A fingerprint of a child run's contents, so that it is logged once.
CONTENT = "paleoml.content"

EXPERIMENT = "dvc.experiment"
DVC_MD5 = "dvc.md5"

COMMIT = "mlflow.source.git.commit"
DIRTY = "mlflow.source.git.dirty"
PARENT = "mlflow.parentRunId"
USER = "mlflow.user"
