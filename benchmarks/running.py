"""What the project's own measurements share."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


class CannotMeasure(Exception):
    pass
