"""The one result of every task: its figures, as JSON and as text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

from rarescore.arrays import Floats
from rarescore.display import figure, first_few, printable, wrapped
from rarescore.files.output import Document
from rarescore.inputs.cases import Subset
from rarescore.messages import LabelsError, Message, note_lines, texts_of
from rarescore.scoring.estimate import WORDING, Estimate, breakdown, metrics_table
from rarescore.scoring.plan import SCORE_KEY, ScoringSettings, key_of
from rarescore.scoring.resampling import EstimateMethod, Resampling
from rarescore.settings import ALL_DECIMALS

if TYPE_CHECKING:
    from pandas import DataFrame

_KEY_ENDINGS = {"value": "", "lower": " 95% CI Lower Bound", "upper": " 95% CI Upper Bound"}

R = TypeVar("R", bound="Result")


@dataclass(frozen=True, repr=False, kw_only=True)
class Result:
    """One submission on a set of cases: all of them, a cohort or a group.

    A task adds its details in a subclass, with `public_details`, `local_details` and `paragraphs`.
    """

    settings: ScoringSettings
    subset: Subset = field(compare=False)
    resampling: Resampling = field(compare=False)
    overall: Mapping[str, Estimate] = field(default_factory=dict)
    """Each metric that has a value on all these cases, under its key, the Score first."""
    overall_draws: Mapping[str, Floats] = field(default_factory=dict, compare=False)
    """Their values in each bootstrap sample. All submissions have the same samples."""
    targets: Mapping[str, Mapping[str, Estimate]] = field(default_factory=dict)
    """Under each target's name, its own estimates."""
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    """The estimate of each of the plan's diagnostics."""
    positives_drawn: int = 0
    """The positives in a sample, for the first metric."""
    reason: str | None = None
    """Why some metrics have no value."""
    cautions: Sequence[str] = ()
    """The warnings that these figures themselves call for, whatever the task."""
    cohorts: Mapping[str, "Result"] = field(default_factory=dict)
    grouped_by: str | None = None
    groups: tuple[Self, ...] = ()
    """A result for each group of the columns `grouped_by`."""
    signature: str = ""
    messages: tuple[Message, ...] = field(default=(), compare=False)

    def with_details(self, kind: type[R], **details: Any) -> R:
        """The same figures as a task's own type of result, with the fields that it adds."""
        return kind(**{each.name: getattr(self, each.name) for each in fields(Result)} | details)

    @property
    def name(self) -> str:
        """The name of a cohort or group."""
        return self.subset.name

    @property
    def values(self) -> Mapping[str, str]:
        """A cohort's or group's cell in each column that sets it apart."""
        return self.subset.values

    @property
    def of_score(self) -> "Result":
        """The result on the cases that give the Score: those of `score_cohort`, or else these."""
        name = self.settings.score_cohort
        return self if name is None else self.cohorts.get(name, self)

    @property
    def estimates(self) -> Mapping[str, Estimate]:
        """Each metric under its key, the Score first. With `score_cohort`, that cohort's."""
        if (cohort := self.of_score) is self:
            return self.overall
        where = f" in {printable(cohort.name)}"
        return {key: replace(e, title=e.title + where) for key, e in cohort.overall.items()}

    @property
    def draws(self) -> Mapping[str, Floats]:
        """Each of the `estimates` in each bootstrap sample."""
        return self.of_score.overall_draws

    @property
    def method(self) -> EstimateMethod:
        """How the Score was estimated."""
        return self.of_score.resampling.method

    @property
    def has_score(self) -> bool:
        """Whether there are enough cases for a Score, which a group may lack."""
        return self.settings.plan.keys[0] in self.of_score.overall

    @property
    def result(self) -> Self | None:
        """A group's own result, or `None` if it has no Score."""
        return self if self.has_score else None

    @property
    def ranked(self) -> Estimate:
        """The Score with its interval. Where there is none, a `LabelsError` says why."""
        if not self.has_score:
            raise LabelsError(self.of_score.reason or "")
        return self.estimates[self.settings.plan.keys[0]]

    @property
    def score(self) -> float:
        """The number that the leaderboard ranks on."""
        return self.ranked.value

    @property
    def warnings(self) -> tuple[str, ...]:
        """What could make a reader misjudge the figures."""
        return texts_of(self.messages, "warning")

    @property
    def notes(self) -> tuple[str, ...]:
        """What was chosen or passed over in reading the labels and the predictions."""
        return texts_of(self.messages, "note")

    def to_frame(self) -> "DataFrame":
        """The metrics as a pandas DataFrame, with a row for each, the Score first.

        Examples
        --------
        >>> import rarescore
        >>> frame = rarescore.score([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]).to_frame()
        >>> list(frame.columns), float(frame.loc["AUROC", "full"])
        (['value', 'lower', 'upper', 'full', 'chance'], 0.75)
        """
        from pandas import DataFrame, Index

        rows, names = list(map(vars, self.estimates.values())), Index(self.estimates, name="metric")
        return DataFrame(rows, names, ["value", "lower", "upper", "full", "chance"])

    def to_published(self) -> Document:
        """metrics.json as `evaluate` writes it: rounded by default, and with public text alone."""
        warnings = [m.public for m in self.messages if m.level == "warning" and m.public]
        return _rounded_figures(self.to_metrics(), self.settings.public_decimals) | {
            "warnings": warnings
        }

    def to_metrics(self) -> Document:
        """The keys of metrics.json, rounded only if the settings say so.

        Its warnings are the local ones, so only `to_published` is safe to publish.
        """
        figures = {SCORE_KEY: self.score if self.has_score else None, **self.metric_keys()}
        if self.cohorts:
            figures["cohorts"] = {key_of(n): own._as_cohort() for n, own in self.cohorts.items()}
        figures = _rounded_figures(figures | self.public_details(), self.settings.decimals)
        return {**figures, "signature": self.signature, "warnings": list(self.warnings)}

    def to_dict(self) -> Document:
        """The document of `score --json`: metrics.json, and what is safe only locally."""
        groups = {"groups": [group.as_group() for group in self.groups]} if self.groups else {}
        return self.to_metrics() | self.local_details() | groups

    def as_group(self) -> Document:
        """A group's entry under `groups`."""
        values = {"values": dict(self.values)} if len(self.values) > 1 else {}
        figures = {key: value for key, value in self.to_metrics().items() if key != "signature"}
        return {"name": self.name, **values, **figures, "reason": self.reason}

    def _as_cohort(self) -> Document:
        how = {"estimate": self.method} if self.settings.plan.with_full_set else {}
        return {**self.metric_keys(), **how, "reason": self.reason}

    def metric_keys(self) -> Document:
        """Each metric with its interval, and the same for each target. No value is a null."""
        plan = self.settings.plan
        # A weighted Score is that of `score_cohort`, while the metrics count all cases.
        of_sum = {SCORE_KEY: self.ranked} if plan.score.is_sum and self.has_score else {}
        document = self.keys_for(plan.keys, {**self.overall, **of_sum})
        if plan.targets:
            document["targets"] = {
                key_of(target): self.keys_for(names, self.targets.get(target, {}))
                for target, names in plan.targets.items()
            }
        return document

    def keys_for(self, names: Sequence[str], estimates: Mapping[str, Estimate]) -> Document:
        """The keys of some metrics and of their intervals."""
        full = {"full": " Full Dataset"} if self.settings.plan.with_full_set else {}
        return {
            name + ending: getattr(estimates.get(name), part, None)
            for name in names
            for part, ending in (_KEY_ENDINGS | full).items()
        }

    def public_details(self) -> Document:
        """The keys that follow the metrics and the cohorts in metrics.json."""
        further_keys = self.settings.plan.further_keys
        return further_keys(self) if further_keys and self.has_score else {}

    def local_details(self) -> Document:
        """The keys that would be unsafe in public."""
        return {}

    def __repr__(self) -> str:
        name = f"name={self.name!r}, " if self.name else ""
        score = figure(self.score) if self.has_score else None
        return f"{type(self).__name__}({name}score={score}, warnings={len(self.warnings)})"

    def __str__(self) -> str:
        return "\n".join(filter(None, [note_lines(self.notes), self.to_text()]))

    def to_text(self) -> str:
        """What `rarescore score` prints below the notes."""
        paragraphs = self.paragraphs() if self.has_score else [self.reason or ""]
        closing = [*(f"Warning: {each}" for each in self.warnings), f"Signature: {self.signature}"]
        return "\n\n".join(filter(None, [*paragraphs, "\n".join(closing)]))

    def paragraphs(self) -> list[str]:
        """The text above the warnings. Empty paragraphs are left out."""
        return [self.headline(), self.metrics_text(), self.cohorts_text(), self.groups_text()]

    def headline(self) -> str:
        """The Score, what the leaderboard does with it, and what chance earns."""
        text = f"Score {figure(self.score)}: the leaderboard ranks on this."
        if self.settings.by_mean_rank:
            text = f"Score {figure(self.score)}. The leaderboard ranks on the mean of the ranks."
        if not self.ranked.higher_is_better:
            text += " Lower is better."
        if self.ranked.chance is not None:
            text += f" Chance would score about {figure(self.ranked.chance)}."
        return text

    def metrics_text(self) -> str:
        """The table of the metrics."""
        return metrics_table(self.estimates, self.method, self.settings.plan.label)

    def cohorts_text(self) -> str:
        """The table of the cohorts above all cases, where there are cohorts."""
        if not self.cohorts:
            return ""
        parts = {**self.cohorts, "(all)": replace(self, reason=None)}
        table = _table_of_subsets("cohort", parts)
        if self.resampling.method == "full-set":
            return table
        return f"{table}\n{wrapped(f'Each figure is {estimates_in_words(parts)}.')}"

    def groups_text(self) -> str:
        """The table of `--by`, where there is one."""
        return _table_of_subsets(self.grouped_by, by_name(self.groups)) if self.grouped_by else ""

    def size_cells(self) -> dict[str, str]:
        """How large a group is, under the headings of a table's columns."""
        return {}


def by_name(groups: Iterable[R]) -> dict[str, R]:
    """Groups under their names, as cohorts are."""
    return {group.name: group for group in groups}


def _table_of_subsets(noun: str, parts: Mapping[str, Result]) -> str:
    table = breakdown(noun, {name: part.overall for name, part in parts.items()})
    return "\n".join([table, *reason_lines(parts)])


def reason_lines(parts: Mapping[str, Result]) -> list[str]:
    """A line for each cohort or group that lacks a value."""
    return [f"{printable(name)}: {part.reason}" for name, part in parts.items() if part.reason]


def names_by_method(parts: Mapping[str, Result]) -> dict[EstimateMethod, list[str]]:
    """The cohorts or groups that have figures, under the estimate that each one got."""
    names: dict[EstimateMethod, list[str]] = {}
    for name, part in parts.items():
        if part.overall_draws:
            names.setdefault(part.resampling.method, []).append(name)
    return names


def estimates_in_words(parts: Mapping[str, Result]) -> str:
    """What the figures of cohorts or groups are. Where that differs, it says for which."""
    names_with = names_by_method(parts)
    if len(names_with) <= 1:
        return WORDING[next(iter(names_with), "full-set")].phrase
    *others, (commonest, _) = sorted(names_with.items(), key=lambda item: len(item[1]))
    exceptions = (f"for {first_few(names)} {WORDING[each].phrase}" for each, names in others)
    return f"{WORDING[commonest].phrase}, but {', and '.join(exceptions)}"


def cautions_of_parts(noun: str, parts: Mapping[str, Result], whole: Result) -> list[str]:
    """Each caution that the whole does not have, once, with the cohorts or groups it is for."""
    parts_with: dict[str, list[str]] = {}
    for name, part in parts.items():
        for caution in part.cautions:
            parts_with.setdefault(caution, []).append(name)
    return [
        f"In the {noun}{'s' * (len(names) > 1)} {first_few(names)}: {caution}"
        for caution, names in parts_with.items()
        if caution not in whole.cautions
    ]


def rounded(document: Any, decimals: int | None) -> Any:
    """A copy with every float rounded. With `None` or all decimals, the document itself."""
    if decimals in (None, ALL_DECIMALS):
        return document
    if isinstance(document, dict):
        return {key: rounded(value, decimals) for key, value in document.items()}
    if isinstance(document, list):
        return [rounded(value, decimals) for value in document]
    return round(document, decimals) if isinstance(document, float) else document


def _rounded_figures(document: Document, decimals: int | None) -> Document:
    """The key `protocol` holds settings, which are never rounded."""
    return {k: v if k == "protocol" else rounded(v, decimals) for k, v in document.items()}
