"""Scores for rare-disease detection challenges. What is exported here is the public interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rarescore.messages import LabelsError, RarescoreError, SubmissionError
from rarescore.version import __version__

if TYPE_CHECKING:
    from rarescore.api import compare, score
    from rarescore.ranking.result import Ranking
    from rarescore.scoring.estimate import Estimate
    from rarescore.scoring.grouped import GroupedResult
    from rarescore.tasks.detection.api import ppv_at_recall, ppv_scorer
    from rarescore.tasks.detection.result import DetectionResult
    from rarescore.tasks.events.api import score_events
    from rarescore.tasks.events.result import EventResult
    from rarescore.tasks.lesions.api import score_lesions
    from rarescore.tasks.lesions.result import LesionResult

__all__ = [
    "DetectionResult",
    "Estimate",
    "EventResult",
    "GroupedResult",
    "LabelsError",
    "LesionResult",
    "Ranking",
    "RarescoreError",
    "SubmissionError",
    "__version__",
    "compare",
    "ppv_at_recall",
    "ppv_scorer",
    "score",
    "score_events",
    "score_lesions",
]

_HOMES = (
    "scoring.estimate",
    "scoring.grouped",
    "tasks.detection.api",
    "api",
    "tasks.events.api",
    "tasks.lesions.api",
    "ranking.result",
)


def __getattr__(name: str) -> Any:
    """Load a name on its first use, so that each command imports only what it needs."""
    for home in _HOMES if name in __all__ else ():
        if found := getattr(import_module(f"rarescore.{home}"), name, None):
            return found
    raise AttributeError(f"module 'rarescore' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
