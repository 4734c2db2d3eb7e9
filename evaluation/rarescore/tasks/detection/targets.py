"""What a detection metric asks of the labels, and which output of a submission answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated

from pydantic import Field

from rarescore.display import percent
from rarescore.files.columns import as_text
from rarescore.inputs.outputs import CaseSettings, Output
from rarescore.metrics.metric import Metric

Prevalence = Annotated[float, Field(ge=1e-9, le=1 - 1e-9)]
KINDS_WITH_PREVALENCE = ("ppv", "npv")


@dataclass(frozen=True)
class Target:
    """What is asked: which cases are positive, and which are left out."""

    name: str | None = None
    """Its name under `targets`, which is a column of the labels or a class."""
    positives: tuple[str, ...] = ()
    """The positive classes. With none, the defaults words for positive apply."""
    negatives: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    label_column: str | None = None
    """A metric's own column of classes, in place of the labels' defaults one."""
    grades: tuple[str, ...] = ()
    """If the classes are grades, all of them in order."""


@dataclass(frozen=True)
class DetectionMetric(Metric):
    """A metric with its targets. With several, its value is the mean over them."""

    targets: Mapping[Target, Output] = field(default_factory=dict)
    """Each target, and the output that answers it."""
    target_weights: Mapping[str, float] = field(default_factory=dict)
    """Under each target's name, its weight in the mean. Empty where they weigh the same."""
    prevalence: float | None = None
    """The share of positives that `ratio` stands for, if the settings gave it so."""

    @property
    def title(self) -> str:
        """The metric in words."""
        assumed = f", at {percent(self.prevalence)} prevalence" if self.prevalence else ""
        return super().title + assumed

    @property
    def first_target(self) -> Target:
        """The target whose counts and threshold stand for the metric."""
        return next(iter(self.targets))


def with_targets(
    metric: Metric, settings: CaseSettings, label_column: str | None = None
) -> DetectionMetric:
    """The metric on the settings' `targets`, or else on their `positive` class or its grades."""
    grades = tuple(map(as_text, metric.arguments.get("grades", ())))
    target = Target(ignore=tuple(settings.ignore or ()), label_column=label_column, grades=grades)
    output = Output(
        column=settings.score_column,
        socket=settings.output_socket,
        values=metric.kind.values,
        grades=grades,
        bounds=settings.score_bounds,
    )
    if settings.targets:
        targets = {
            replace(target, name=name): replace(output, column=name) for name in settings.targets
        }
    elif grades:
        targets = {target: output}
    else:
        negatives = None if settings.negatives is None else tuple(settings.negatives)
        target = replace(target, positives=settings.positives, negatives=negatives)
        targets = {target: replace(output, positives=settings.positives, negatives=negatives)}
    return DetectionMetric(
        name=metric.name,
        kind=metric.kind,
        arguments=metric.arguments,
        targets=targets,
        target_weights=settings.targets if isinstance(settings.targets, dict) else {},
    )
