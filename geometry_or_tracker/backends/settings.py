"""Which back ends run, and how the paper's two models are used."""

from dataclasses import dataclass

from ..settings import Settings, setting

INPUTS = ("rgb", "rgb+k", "rgb+pose", "rgb+k+pose", "rgb+k+pose+depth", "rgb+k+depth")  # the paper's Table 3


@dataclass(frozen=True)
class BackendSettings(Settings):
    """Give every stage the same values: the lifter supplies what the chosen rectifier and tracker need."""

    rectifier: str = setting("builtin", "what places the cameras", choices=("builtin", "mapanything"))
    tracker: str = setting("builtin", "what follows the points", choices=("builtin", "mvtracker"))
    model_code: str = setting(
        "", "a folder with checkouts of map-anything, dinov2 and mvtracker; without it, pinned revisions are downloaded"
    )
    mapanything_weights: str = setting("facebook/map-anything-apache", "a Hugging Face model, or a folder that has one")
    mapanything_inputs: str = setting("rgb+k+depth", "what MapAnything is given, of each camera", choices=INPUTS)
    mapanything_poses: str = setting(
        "verified",
        "check and refine its poses like any other hypothesis, or use them as they are, as the paper does",
        choices=("verified", "direct"),
    )
    mapanything_depth: str = setting(
        "missing",
        "track on its depth where a sensor's is missing or not an input, or for all cameras, as the paper does",
        choices=("missing", "all"),
    )
    mvtracker_weights: str = setting("main", "the published checkpoint main or cleandepth, or a file")
    mvtracker_width: int = setting(512, "pixels across MVTracker's images; it replaces cloud_width", (128, 1280))
    mvtracker_iterations: int = setting(6, "refinements of each window", (1, 16))
    mvtracker_threshold: float = setting(0.5, "MVTracker's probability that counts as visible", (0.001, 0.999))

    @property
    def keeps_sensor_depth(self) -> bool:
        """Whether a camera that has depth of its own is calibrated and tracked on that."""
        return self.rectifier == "builtin" or (
            "depth" in self.mapanything_inputs and self.mapanything_depth == "missing"
        )
