"""The release number, which every signature carries."""

__version__ = "0.1.0"
