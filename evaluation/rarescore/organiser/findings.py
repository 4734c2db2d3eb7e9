"""The outcome of an audit, as a document and as text."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from rarescore.display import aligned, counted, figure, printable, wrapped
from rarescore.files.output import Document
from rarescore.messages import LabelsError
from rarescore.organiser.disclosure import Disclosure
from rarescore.settings import PUBLIC_DECIMALS


@dataclass(frozen=True)
class Finding:
    """Something to mend. An error should stop a launch; a warning is a weakness."""

    kind: str
    severity: Literal["error", "warning"]
    fault: str
    remedy: str

    def to_dict(self) -> Document:
        """The message holds the fault and the remedy."""
        message = f"{self.fault} {self.remedy}"
        return {
            "kind": self.kind,
            "severity": self.severity,
            "message": message,
            "remedy": self.remedy,
        }

    def __str__(self) -> str:
        fault = f"{self.severity.capitalize()} ({self.kind}): {printable(self.fault)}"
        return f"{wrapped(fault, '  ')}\n{wrapped(f'  Remedy: {self.remedy}', '  ')}"


@dataclass(frozen=True)
class Baseline:
    """What a submission earns that never looks at an image."""

    name: str
    description: str
    metrics: Mapping[str, float]


class Resolution(NamedTuple):
    """How small a gap between two submissions a test set can resolve."""

    figures: Mapping[str, object]
    text: str


@dataclass(frozen=True)
class Audit:
    """Baselines, what the test set can resolve, and findings."""

    labels: str
    baselines: Sequence[Baseline]
    findings: Sequence[Finding]
    resolution: Mapping[str, object]
    resolution_text: str
    disclosure: Disclosure | None = None

    @property
    def errors(self) -> int:
        """How many findings should stop a launch."""
        return sum(finding.severity == "error" for finding in self.findings)

    def to_dict(self) -> Document:
        """The document of `audit --json`."""
        return {
            "findings": [finding.to_dict() for finding in self.findings],
            "baselines": {each.name: dict(each.metrics) for each in self.baselines},
            "resolution": dict(self.resolution),
            "disclosure": self.disclosure and self.disclosure.to_dict(),
        }

    def __str__(self) -> str:
        rows = [["Without looking at an image", *self.baselines[0].metrics]]
        rows += [[b.description, *map(figure, b.metrics.values())] for b in self.baselines]
        warnings = counted(len(self.findings) - self.errors, "warning")
        verdict = (
            f"Do not launch: {counted(self.errors, 'error')} and {warnings}."
            if self.errors
            else f"No error found; {warnings}."
        )
        parts = [f"{self.labels}.", aligned(rows), wrapped(self.resolution_text)]
        parts.append(wrapped(str(self.disclosure or "")))
        return "\n\n".join([*filter(None, parts), *map(str, self.findings), verdict])


def about_digits(disclosure: Disclosure) -> Iterator[Finding]:
    """The findings on public figures that can be decoded."""
    if disclosure.decimals > PUBLIC_DECIMALS:
        yield Finding(
            "rounding",
            "warning",
            f"The public figures have {disclosure.decimals} decimals. Their last digits show the "
            "effect of a single case, so crafted submissions give the labels away.",
            f"Set decimals = {PUBLIC_DECIMALS} in challenge.toml, and limit the submissions per "
            "team.",
        )
    if disclosure.labels_read:
        yield Finding(
            "loss",
            "warning",
            "A loss is a sum over the cases, so one crafted upload reads about "
            f"{counted(disclosure.labels_read, 'label')} of its choice from the published digits.",
            "Lower decimals, limit the submissions per team, or show no result until the end.",
        )


def with_allowed(findings: Iterable[Finding], allowed: Container[str]) -> list[Finding]:
    """The findings, errors first. An error of an allowed kind becomes a warning."""
    judged = [
        replace(each, severity="warning", fault=f"{each.fault} The settings allow this.")
        if each.severity == "error" and each.kind in allowed
        else each
        for each in findings
    ]
    return sorted(judged, key=lambda finding: finding.severity)


def refuse_errors(findings: Iterable[Finding], labels: Path) -> None:
    """Refuse to write a ground truth that has any error, with each fault and remedy."""
    if errors := [each for each in findings if each.severity == "error"]:
        faults_of: dict[str, list[str]] = {}
        for each in errors:
            faults_of.setdefault(each.remedy, []).append(each.fault)
        told = " ".join(f"{' '.join(faults)} {remedy}" for remedy, faults in faults_of.items())
        flags = " ".join(dict.fromkeys(f"--allow {each.kind}" for each in errors))
        raise LabelsError(
            f"{labels}: nothing was written. {told} If the set is public already, or the finding "
            f"is mistaken, add {flags}."
        )
