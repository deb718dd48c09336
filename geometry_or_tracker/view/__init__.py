"""Pictures of results, drawn without a display. PyAV, Jinja and Rerun are imported only when they are used."""

from .report import write_report
from .video import check_video, write_video

__all__ = ["check_video", "write_report", "write_video"]
