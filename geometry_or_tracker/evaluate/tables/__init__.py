"""The paper's three tables, and a plot of tracking against calibration, for any set of scenes."""

from .layout import Table, paper_tables, sweep
from .markdown import as_markdown
from .plot import as_svg
from .scene import Scene
from .trials import Outcome, Trial, Trials

__all__ = ["Outcome", "Scene", "Table", "Trial", "Trials", "as_markdown", "as_svg", "paper_tables", "sweep"]
