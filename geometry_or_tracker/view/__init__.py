"""Pictures of results, drawn without a display."""

from .overlay import draw_tracks, save_picture

__all__ = ["draw_tracks", "save_picture"]
