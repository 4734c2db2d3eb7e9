"""`baseline predict` on videos: from frame probabilities to a file of events."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rarescore_baseline.scorer import (
    EVENT_SUFFIXES,
    Cut,
    EventSettings,
    Messages,
    UsageError,
    counted,
    first_few,
    join_videos,
    require_free,
    write_events,
)
from rarescore_baseline.stills.out_of_fold import LOGITS
from rarescore_baseline.video.evidence import VideoInputs, require_regions
from rarescore_baseline.video.probabilities import Evidence
from rarescore_baseline.video.recipe import DecodingRecipe, untuned
from rarescore_baseline.video.targets import split
from rarescore_baseline.video.tuning import Video, decode


@dataclass(frozen=True)
class PredictedEvents:
    """How many events were written, for how many videos, and in which cut."""

    events: int
    videos: int
    cut: Cut


def are_videos(inputs: VideoInputs) -> bool:
    """Whether these are tables or heads for videos. `--heads` may also name a run on stills."""
    if inputs.heads and (inputs.heads / LOGITS).exists():
        return False
    return inputs.trained is None or inputs.trained.description.kind == "videos"


def predict_events(
    inputs: VideoInputs,
    out: Path,
    messages: Messages,
    *,
    tuning: Path | None,
    cut: Cut | None,
    videos: Sequence[str] | None,
    force: bool,
) -> PredictedEvents:
    """Decode the named videos, or else all, and write their events."""
    require_free(out, force=force)
    if out.suffix.lower() not in EVENT_SUFFIXES:
        raise UsageError(f"{out}: events are written as .json, .csv, .tsv or .xlsx.")
    recipe = DecodingRecipe.read(tuning, "rarescore baseline tune") if tuning else None
    heads = inputs.trained
    names = heads.description.labels if heads else recipe.labels if recipe else None
    if names and inputs.label_names not in (None, names):
        raise UsageError(
            f"--label-names differs from the names in {inputs.heads or tuning}, which are "
            f"{first_few(names)}. Leave it out."
        )
    changes = {"labels": names or inputs.label_names, "sheet": inputs.sheet}
    evidence = inputs.evidence(EventSettings().override(changes), messages)
    if recipe and tuning:
        evidence = _as_tuned(evidence, recipe, tuning)
    else:
        recipe = untuned(evidence.label_names, evidence.members)
        messages.note("Without --tuning, all weights are equal and every threshold is 0.5.")
    decoder = recipe.decoder.model_copy(update={"cut": cut or recipe.decoder.cut})
    recipe = recipe.model_copy(update={"decoder": decoder})
    require_regions(evidence, decoder.order)
    chosen, _ = split(evidence.videos, videos, share=1, seed=0, flag="--videos")
    events = join_videos([decode(video, recipe) for video in evidence.each(chosen)])
    write_events(events, out, force=force)
    return PredictedEvents(events=len(events.start), videos=len(chosen), cut=decoder.cut)


def _as_tuned(evidence: Evidence, recipe: DecodingRecipe, path: Path) -> Evidence:
    """The members in the order of tuning: by name if the names are the same, else as given."""
    wanted, given = [member.name for member in recipe.members], list(evidence.members)
    heads = [list(member.heads) for member in recipe.members]
    fits = (
        heads == list(map(list, evidence.members.values()))
        and recipe.labels == evidence.label_names
    )
    if not fits or recipe.heads_id != evidence.heads_id:
        kind = "other heads" if recipe.heads_id else counted(len(wanted), "folder") + " of tables"
        raise UsageError(
            f"{path}: this was tuned for {kind} ({first_few(wanted)}). Give the same kind of "
            "input, or tune again."
        )
    if set(wanted) != set(given):
        return evidence
    places, read = list(map(given.index, wanted)), evidence.read

    def reordered(name: str) -> Video:
        video = read(name)
        return video._replace(members=[video.members[place] for place in places])

    return replace(evidence, read=reordered)
