"""The rules of a challenge whose metrics are a plug-in's, in sentences."""

from rarescore.scoring.methods import score_rules
from rarescore.tasks.custom.settings import CustomSettings


def rules(settings: CustomSettings) -> list[str]:
    """Where the metrics are defined, and the Score."""
    defined = "For each metric, challenge.toml names the functions of plugin.py that define it."
    return [defined, *score_rules(settings)]
