"""The settings of published challenges. Each TOML file in this folder is a preset."""

from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent


def preset_names() -> list[str]:
    """The presets, in order."""
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def read_preset(name: str) -> dict[str, Any]:
    """The keys of a preset that exists."""
    import tomllib

    return tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
