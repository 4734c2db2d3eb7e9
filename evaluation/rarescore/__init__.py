"""Scores for rare-disease detection challenges. What is exported here is the public interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rarescore.errors import LabelsError, RarescoreError, SubmissionError
from rarescore.version import __version__

if TYPE_CHECKING:
    from rarescore.api import compare, score
    from rarescore.ranking.result import Ranking
    from rarescore.results import Estimate
    from rarescore.tasks.detection.api import ppv_at_recall, ppv_scorer
    from rarescore.tasks.detection.result import DetectionResult
    from rarescore.tasks.events.api import score_events
    from rarescore.tasks.events.result import EventResult

__all__ = [
    "DetectionResult",
    "Estimate",
    "EventResult",
    "LabelsError",
    "Ranking",
    "RarescoreError",
    "SubmissionError",
    "__version__",
    "compare",
    "ppv_at_recall",
    "ppv_scorer",
    "score",
    "score_events",
]

# Loaded on first use, so that each command imports only what it needs.
_HOMES = {
    "DetectionResult": "tasks.detection.result",
    "Estimate": "results",
    "EventResult": "tasks.events.result",
    "Ranking": "ranking.result",
    "compare": "api",
    "ppv_at_recall": "tasks.detection.api",
    "ppv_scorer": "tasks.detection.api",
    "score": "api",
    "score_events": "tasks.events.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rarescore' has no attribute {name!r}")
    return getattr(import_module(f"rarescore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
