"""`baseline train`: heads on features, for videos or for stills, as the labels say."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rarescore_baseline.devices import choose_device
from rarescore_baseline.features import Features, open_features, require_videos
from rarescore_baseline.heads import HEADS, Schedule
from rarescore_baseline.scorer import (
    DetectionSettings,
    DetectionTruth,
    Events,
    Flags,
    LabelsError,
    Messages,
    UsageError,
    binary_cases,
    blame,
    detection_settings,
    open_challenge,
    require_empty,
    truth_of_folders,
    with_ratio_and_recall,
    without_ratio_and_recall,
)
from rarescore_baseline.stills.frozen import read_stills
from rarescore_baseline.stills.opening import match_images
from rarescore_baseline.stills.splitting import FOLDS, SplitOptions, split_images, wanted_folds
from rarescore_baseline.stills.summary import Summary, summarise
from rarescore_baseline.stills.training import train_on_stills
from rarescore_baseline.video.targets import VALIDATION_SHARE, labelled_videos, split
from rarescore_baseline.video.training import train_on_videos


@dataclass(frozen=True)
class VideoOptions:
    """Which videos are kept for tuning, and which frames of the others are trained on."""

    validation: Sequence[str] | None = None
    validation_share: float | None = None
    every: int | None = None


@dataclass(frozen=True)
class TrainRequest:
    """Features and labels. `flags` override the labels' settings."""

    features: Sequence[Path]
    labels: Path | None
    flags: Flags
    epochs: int
    batch_size: int
    learning_rate: float
    videos: VideoOptions
    stills: SplitOptions
    device: str | None
    out: Path

    def schedule(self, seed: int) -> Schedule:
        """How each set of heads is trained."""
        return Schedule(
            epochs=self.epochs,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            seed=seed,
        )


@dataclass(frozen=True)
class TrainedOnVideos:
    """The number of heads, what they were trained on, and the videos that are left for tuning."""

    heads: int
    frames: int
    videos: int
    kept: list[str]


@dataclass(frozen=True)
class TrainedOnStills:
    """The size of a frozen run, and its out-of-fold figures."""

    folds: int
    images: int
    summary: Summary


def train(request: TrainRequest, messages: Messages) -> TrainedOnVideos | TrainedOnStills:
    """Train the heads, and write their folder."""
    require_empty(request.out)
    if not request.learning_rate:
        raise UsageError("--learning-rate must be above 0.")
    backbones, flags = open_features(request.features), request.flags
    if request.labels is None:
        return _on_stills(request, backbones, None, detection_settings(flags), messages)
    challenge = open_challenge(request.labels, without_ratio_and_recall(flags), messages)
    if isinstance(challenge.settings, DetectionSettings):
        settings = with_ratio_and_recall(challenge.settings, flags)
        return _on_stills(request, backbones, challenge.truth, settings, messages)
    return _on_videos(request, backbones, challenge.truth.events, challenge.settings.seed, messages)


def _on_videos(
    request: TrainRequest, backbones: list[Features], truth: Events, seed: int, messages: Messages
) -> TrainedOnVideos:
    if request.stills != SplitOptions() or request.flags["ratio"] or request.flags["recall"]:
        raise UsageError(
            "--folds, --similarity, --ratio and --recall are for stills. Videos are split by "
            "--validation."
        )
    require_videos(backbones)
    options, videos = request.videos, labelled_videos(truth, backbones[0].files, messages)
    share = VALIDATION_SHARE if options.validation_share is None else options.validation_share
    kept, used = split(videos, options.validation, share, seed, "--validation")
    if not used:
        raise UsageError("Validation leaves no video to train on. Add videos, or keep fewer.")
    schedule, device = request.schedule(seed), choose_device(request.device)
    frames = train_on_videos(
        backbones, truth, used, options.every or 1, schedule, device, request.out, messages
    )
    heads = len(HEADS) * len(backbones)
    return TrainedOnVideos(heads=heads, frames=frames, videos=len(used), kept=kept)


def _on_stills(
    request: TrainRequest,
    backbones: list[Features],
    truth: DetectionTruth | None,
    settings: DetectionSettings,
    messages: Messages,
) -> TrainedOnStills:
    manifest, folder = backbones[0].manifest, backbones[0].folder
    if truth is None and not (manifest and manifest.stills):
        raise UsageError("Give --labels. Only stills in class-named folders need none.")
    if request.videos != VideoOptions():
        raise UsageError(
            "In `train`, --validation and --every are for videos. Split stills by --folds; only "
            "`finetune` takes a validation set of them."
        )
    names, features = read_stills(backbones)
    paths = [folder / name for name in names]
    if truth is None:
        with blame(LabelsError):
            truth = truth_of_folders(folder, paths, settings, messages)
    _, truth = binary_cases(truth, messages)
    rows = match_images(truth, request.labels or folder, folder, paths, messages)
    wanted = wanted_folds(request.stills, truth, FOLDS, messages)
    stored = (backbone.thumbnails() for backbone in backbones)
    thumbnails = next((each[rows] for each in stored if each is not None), None)
    data = split_images(
        truth,
        settings,
        wanted,
        request.stills,
        messages,
        thumbnails=thumbnails,
        features=features[0][0][rows],
    )
    features, device = [views[:, rows] for views in features], choose_device(request.device)
    schedule = request.schedule(settings.seed)
    table = train_on_stills(backbones, features, data, schedule, device, request.out, messages)
    return TrainedOnStills(
        folds=len(data.folds.names),
        images=len(rows),
        summary=summarise(table, "mean", data.ratio, data.recall),
    )
