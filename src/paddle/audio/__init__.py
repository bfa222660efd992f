"""Features of sound, and WAV files."""

from paddle.audio import features as features, functional as functional
from paddle.audio._wave_files import info, load, save

__all__ = ["features", "functional", "info", "load", "save"]
