"""`baseline tune` and `ablate`: tuning on some labelled videos, and scoring on the others."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rarescore_baseline.scorer import (
    Cut,
    EventResult,
    Events,
    EventSettings,
    LabelsError,
    Messages,
    UsageError,
    apparent_cut,
    as_challenge,
    first_few,
    join_videos,
    require_free,
    score_checked,
    scored_videos,
    write_file,
)
from rarescore_baseline.video.ablation import Ablation, ablate
from rarescore_baseline.video.evidence import VideoInputs, require_regions
from rarescore_baseline.video.probabilities import Evidence
from rarescore_baseline.video.recipe import DecodingRecipe
from rarescore_baseline.video.targets import labelled_rows, labelled_videos, split
from rarescore_baseline.video.tuning import REPORT, Method, Tuner, Video, decode

_HOLD_OUT = 0.5


@dataclass(frozen=True)
class ValidationRequest:
    """Labelled videos. Tuning takes `videos`, or else a seeded choice of all but `hold_out`."""

    inputs: VideoInputs
    labels: Path
    videos: Sequence[str] | None = None
    hold_out: float | None = None
    seed: int | None = None


@dataclass(frozen=True)
class Tuned:
    """A tuning, with its results on the videos that it saw and on those that it did not."""

    recipe: DecodingRecipe
    tuned_on: EventResult
    held_out: EventResult | None


def tune_videos(
    request: ValidationRequest,
    changes: Mapping[str, Any],
    out: Path,
    messages: Messages,
    *,
    improved: bool,
    force: bool,
) -> Tuned:
    """Tune by the improved method or the report's, with `changes` to it, and write the tuning."""
    require_free(out, force=force)
    validation = _open(request, _HOLD_OUT if improved else 0, messages)
    method = replace(Method(cut=validation.cut) if improved else REPORT, **changes)
    evidence = validation.evidence
    require_regions(evidence, method.order)
    recipe = validation.tuner.tune(method).model_copy(update={"heads_id": evidence.heads_id})
    tuned_on, held_out = validation.score(validation.tuning, recipe), None
    if validation.held_out:
        held_out = validation.score(validation.unseen(), recipe)
    else:
        messages.note("No video was held out, so the figures are too good to hold on new videos.")
    write_file(out, recipe.to_json(), force=force)
    return Tuned(recipe=recipe, tuned_on=tuned_on, held_out=held_out)


def ablate_videos(request: ValidationRequest, messages: Messages) -> Ablation:
    """Tune each variant, and score it on the held-out videos."""
    found = _open(request, _HOLD_OUT, messages)
    if not found.held_out:
        raise UsageError("No video is left to score. Keep some from both training and tuning.")
    require_regions(found.evidence, "viterbi")
    members = list(found.evidence.members)
    return ablate(found.tuner, members, found.unseen(), found.truth, found.settings, found.cut)


@dataclass(frozen=True)
class _Validation:
    """Labelled videos that the heads have not seen: some to tune on, and the rest."""

    evidence: Evidence
    truth: Events
    settings: EventSettings
    tuning: list[Video]
    held_out: list[str]

    @property
    def tuner(self) -> Tuner:
        """A tuner on the metric that the leaderboard ranks on."""
        iou, pooled = self.settings.ranked_threshold, self.settings.is_pooled
        return Tuner(self.tuning, self.evidence.members, self.truth, iou, pooled=pooled)

    @property
    def cut(self) -> Cut:
        """The cut of the labels."""
        return apparent_cut(self.truth) or "tuple"

    def unseen(self) -> Iterator[Video]:
        """The held-out videos, one by one."""
        return _on_the_true_axis(self.evidence, self.truth, self.held_out)

    def score(self, videos: Iterable[Video], recipe: DecodingRecipe) -> EventResult:
        """The result of decoding these videos."""
        events = join_videos([decode(video, recipe) for video in videos])
        return score_checked(self.truth.of_videos(events.videos), events, self.settings)


def _on_the_true_axis(evidence: Evidence, truth: Events, names: Sequence[str]) -> Iterator[Video]:
    """Each video, once its frames are known to be numbered as its labels are."""
    for video in evidence.each(names):
        labelled_rows(truth, video.name, video.frames)
        yield video


def _open(request: ValidationRequest, usual_hold_out: float, messages: Messages) -> _Validation:
    inputs = request.inputs
    changes = {"labels": inputs.label_names, "sheet": inputs.sheet, "seed": request.seed}
    challenge = as_challenge(request.labels, changes, messages)
    truth, settings = challenge.truth.events, challenge.settings
    evidence = inputs.evidence(settings, messages)
    if list(evidence.label_names) != settings.labels:
        raise LabelsError(
            f"{inputs.heads}: the heads know the labels {first_few(evidence.label_names)}, "
            f"unlike {request.labels}. Give the ground truth or --label-names of the training."
        )
    videos = labelled_videos(truth, evidence.videos, messages, healthy_too=settings.is_pooled)
    unseen = [video for video in videos if video not in evidence.trained_on]
    seen = [video for video in request.videos or () if video in evidence.trained_on]
    if seen or not unseen:
        raise UsageError(
            f"{inputs.heads}: the heads were trained on {first_few(seen or videos)}, so tuning "
            "there would mislead. Use videos that `baseline train` kept for validation."
        )
    share = 1 - (usual_hold_out if request.hold_out is None else request.hold_out)
    chosen, rest = _split(unseen, set(scored_videos(truth)), request.videos, share, settings.seed)
    tuning = list(_on_the_true_axis(evidence, truth, chosen))
    return _Validation(
        evidence=evidence, truth=truth, settings=settings, tuning=tuning, held_out=rest
    )


def _split(
    videos: Sequence[str],
    with_event: set[str],
    named: Sequence[str] | None,
    share: float,
    seed: int,
) -> tuple[list[str], list[str]]:
    """Healthy videos are drawn apart from the others, since an mAP needs a true event."""
    if named is None:
        kinds = [[each for each in videos if (each in with_event) == has] for has in (True, False)]
        named = [each for kind in kinds for each in split(kind, None, share, seed, "--videos")[0]]
    chosen, rest = split(videos, named, share, seed, "--videos")
    if with_event.isdisjoint(chosen):
        raise UsageError("No video to tune on has a true event. Name one that does in --videos.")
    return chosen, [] if with_event.isdisjoint(rest) else rest
