"""What a simulation can be asked for. Everything else is drawn from the seed."""

from dataclasses import dataclass

from ..geometry import MAX_CAMERAS, InputError
from ..settings import Settings, setting

NEVER = -1.0
_DAY = 86_400.0  # seconds


@dataclass(frozen=True)
class SimulationSettings(Settings):
    """The room and its motion depend on `seed` and `staff` alone; the rest says how they are filmed."""

    seed: int = setting(0, "chooses the room, the people, their motion and the cameras", (0, 2**32 - 1))
    frames: int = setting(60, "length of the recording", (1, 1_000_000))
    fps: float = setting(15.0, "frames a second", (1, 30))
    cameras: int = setting(5, "ceiling cameras", (1, MAX_CAMERAS))
    staff: int = setting(5, "people; from three on, one of them pushes a trolley", (1, 8))
    gowns: bool = setting(False, "those who walk about also wear long gowns, into which their legs swing")
    width: int = setting(640, "image width in pixels", (64, 2048))
    height: int = setting(0, "image height in pixels; 0 is three quarters of the width", (0, 2048))
    tracks: int = setting(256, "points with ground truth", (0, 20_000))
    hints: str = setting(
        "drift",
        "the calibration that comes with the recording: exact, a few degrees off, partly nonsense, or without poses",
        choices=("true", "drift", "broken", "none"),
    )
    noise: float = setting(1.0, "multiplies sensor noise, holes and flying pixels; 0 gives clean images", (0, 5))
    frozen: bool = setting(False, "nothing moves, but the sensor noise goes on")
    light_change_at: float = setting(NEVER, "second at which the light suddenly changes; -1 is never", (NEVER, _DAY))
    knock_at: float = setting(NEVER, "second at which one camera is knocked; -1 is never", (NEVER, _DAY))
    knock_camera: int = setting(0, "the camera that is knocked, counted from 0", (0, MAX_CAMERAS - 1))
    knock_degrees: float = setting(3.0, "how far the knock turns it", (0, 45))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.height and not self.width / 2 <= self.height <= self.width:
            raise InputError(f"height must be 0, or from half the width to the width ({self.width}), not {self.height}")
        if self.knock_camera >= self.cameras:
            raise InputError(f"knock_camera must be below cameras ({self.cameras}), not {self.knock_camera}")
