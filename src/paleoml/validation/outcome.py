"""The outcome of validating a data set."""

from dataclasses import dataclass, field
from typing import Any

from paleoml.errors import PaleomlError
from paleoml.validation.rules import Finding


@dataclass(frozen=True)
class Check:
    """One expectation that was run."""

    file: str
    rule: str
    passed: bool


@dataclass
class ValidationReport:
    """The checks that were run and what they found, with the files and inputs they ran on.

    `account` says how the files were read.
    """

    checks: list[Check] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    data: dict[str, str] = field(default_factory=dict)
    inputs: dict[str, Any] = field(default_factory=dict)
    account: list[str] = field(default_factory=list)

    @property
    def errors(self) -> list[Finding]:
        """The findings that stop training."""
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def warnings(self) -> list[Finding]:
        """The findings that a user should read, but that do not stop training."""
        return [finding for finding in self.findings if finding.severity == "warning"]

    def require_passed(self) -> None:
        """Raise an error that lists everything that stops training."""
        if self.errors:
            lines = "".join(f"\n  {finding}" for finding in self.errors)
            raise PaleomlError(f"The data failed validation:{lines}")
