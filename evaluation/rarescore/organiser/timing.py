"""For `audit`: whether a plug-in's functions would finish within the platform's hour."""

from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter
from typing import Any

from rarescore.challenge.challenge import AnyChallenge
from rarescore.grand_challenge import EVALUATION_SECONDS
from rarescore.messages import Messages
from rarescore.organiser.base import AnyOrganiser
from rarescore.organiser.findings import Finding
from rarescore.plugin import PluginError

_TRIAL_SECONDS = 1
"""More samples are drawn until a trial has taken this long."""
_SLOWER_THERE = 3
"""How much slower the platform's two cores may be, or a submission with more rows."""


def time_evaluation(
    ours: AnyOrganiser, submission: Path | None, messages: Messages
) -> tuple[float | None, list[Finding]]:
    """The seconds that a submission would take, or else the labels in its place, and findings."""
    challenge = ours.challenge
    if submission is not None:
        seconds = _seconds(challenge, lambda: challenge.read(submission, messages))
        return seconds, list(_about_time(seconds, str(submission)))
    if challenge.settings.plugin_sha256 is None:
        return None, []
    fault = "The plug-in was not tried on a submission, and might outlast the platform's hour."
    try:
        if (predictions := ours.stand_in()) is not None:
            seconds = _seconds(challenge, lambda: predictions)
            messages.note("The metrics were timed on the labels. --submission gives a truer time.")
            return seconds, list(_about_time(seconds, "the labels against themselves"))
    except PluginError as error:  # a sound function may need a column that the labels lack
        first, *traceback = str(error).splitlines()
        cause = " ".join([first, *traceback[-1:]]).rstrip(".")
        fault += f" It could not score the labels in place of one: {cause}."
    return None, [Finding("untimed", "warning", fault, "Give a full one with --submission.")]


def _seconds(challenge: AnyChallenge, read: Callable[[], Any]) -> float:
    """The time to read and match one submission, and that of a few samples scaled to all."""
    start = perf_counter()
    matched = challenge.match(read())
    once, wanted, samples = perf_counter() - start, challenge.settings.iterations, 1
    first = None
    while True:
        start = perf_counter()
        challenge.with_settings(iterations=samples).score(matched, Messages(), public=True)
        trial = perf_counter() - start
        # The first trial also pays for imports, and for whatever a function keeps for later.
        if first is not None and (trial > _TRIAL_SECONDS or samples == wanted):
            return float(once + max(first - trial, 0) + trial * (wanted + 1) / (samples + 1))
        first, samples = (trial, samples) if first is None else (first, min(10 * samples, wanted))


def _about_time(seconds: float, on: str) -> Iterator[Finding]:
    """An error past the hour, and a warning near it. `on` says what was scored."""
    if seconds * _SLOWER_THERE > EVALUATION_SECONDS:
        yield Finding(
            "time",
            "error" if seconds > EVALUATION_SECONDS else "warning",
            f"Scoring {on} would take about {seconds / 60:,.0f} minutes on this machine, and the "
            "platform stops an evaluation after an hour.",
            "Give each slow metric a per_case function, which runs once, or lower iterations.",
        )
