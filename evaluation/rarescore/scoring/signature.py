"""The parts of a signature: the line that tells whether two results compare."""

from collections.abc import Mapping

from rarescore.display import printable
from rarescore.metrics.metric import Metric
from rarescore.scoring.results import plain
from rarescore.version import __version__

SIGNER = "rarescore:"
"""How every signature starts."""


def sign(settings: Mapping[str, object]) -> str:
    """One line with the version and the given settings, less those that are unset."""
    parts = [f"{key}:{plain(value)}" for key, value in settings.items() if value is not None]
    return printable("|".join([f"{SIGNER}{__version__}", *parts]))


def metric_text(metric: Metric, own_keys: Mapping[str, object] = {}) -> str:
    """A metric as `name=kind(key=value,...)`. `own_keys` are what the task adds to it."""
    keys = {**metric.arguments, "ratio": metric.ratio, **own_keys}
    listed = ",".join(
        f"{key}={_value_text(value)}" for key, value in keys.items() if value is not None
    )
    return f"{metric.name}={metric.kind.name}({listed})"


def _value_text(value: object) -> str:
    return "+".join(map(_value_text, value)) if isinstance(value, list) else str(plain(value))


def score_text(weights: Mapping[str, float]) -> str:
    """The Score as a metric's name, or as a sum such as `0.5*AUROC+0.5*F1`."""
    return "+".join(f"{plain(w)}*{name}" for name, w in weights.items()).removeprefix("1*")
