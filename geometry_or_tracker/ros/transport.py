"""How far traffic reaches, and the tuning without which large images do not arrive."""

import fcntl
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ament_index_python.packages import get_package_share_path

from .names import PACKAGE

PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
RANGE_VARIABLE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
_PEERS_VARIABLE = "ROS_STATIC_PEERS"
_HUMBLE_VARIABLE = "ROS_LOCALHOST_ONLY"  # Humble knows neither of the two above
_LOCAL_PROFILE, _OPEN_PROFILE = "fastdds_localhost.xml", "fastdds.xml"
_USER_CHOICES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS")
_FILES_THAT_FAST_DDS_READS = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
_SEGMENT_BYTES = 1 << 27  # as in the profiles
# glibc would hand every freed image back to the kernel, and fault its pages in again for the next.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}


def profile(variables: Mapping[str, str] = os.environ) -> Path:
    """Our Fast DDS profile for a process with this environment."""
    return get_package_share_path(PACKAGE) / "config" / (_LOCAL_PROFILE if _is_local(variables) else _OPEN_PROFILE)


def advice() -> str:
    """What a driver needs whose images are being lost."""
    reach = "".join(f"{name}={value} " for name, value in _local().items() if value and _is_local(os.environ))
    return f"start its driver after `export {reach}{PROFILE_VARIABLE}={profile()}`"


def tuning(variables: Mapping[str, str] = os.environ) -> dict[str, str]:
    """What to add to the environment of a process that sends or receives images. A user's own choices stand."""
    added = {name: value for name, value in _ALLOCATOR.items() if name not in variables}
    chosen = (
        Path(variables.get(PROFILE_VARIABLE, "")).name not in ("", _LOCAL_PROFILE, _OPEN_PROFILE)
        or any(map(variables.get, _USER_CHOICES))
        or any(Path(name).exists() for name in _FILES_THAT_FAST_DDS_READS)
    )
    return added if chosen else added | {PROFILE_VARIABLE: str(profile(variables))}


def environment(network: bool) -> dict[str, str]:
    """What to add for a launched process. ROS's own set-up scripts export SUBNET, so that shows no wish for it."""
    opened = {RANGE_VARIABLE: "SUBNET", _HUMBLE_VARIABLE: ""} if _is_local(os.environ) else {}
    reach = opened if network else _local()
    return reach | tuning(os.environ | reach)


def free_shared_memory(folder: Path = Path("/dev/shm")) -> None:
    """A process that crashes leaves its segment behind unless a reader had it open, so a crash loop would fill memory.

    As `fastdds shm clean` does, this goes by the lock that a living owner holds. It takes only segments like ours.
    """
    for lock in folder.glob("fast*_*_el"):
        segment = lock.with_name(lock.name.removesuffix("_el"))
        with suppress(OSError), lock.open() as file:
            found, settled = (
                segment.stat(),
                time.time() - lock.stat().st_mtime > 1,
            )  # a new one is not yet locked
            if settled and found.st_uid == os.getuid() and found.st_size >= _SEGMENT_BYTES:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                segment.unlink()
                lock.unlink()


def _local() -> dict[str, str]:
    if os.environ.get("ROS_DISTRO") == "humble":
        return {_HUMBLE_VARIABLE: "1"}
    return {RANGE_VARIABLE: "LOCALHOST", _PEERS_VARIABLE: ""}


def _is_local(variables: Mapping[str, str]) -> bool:
    by_range = variables.get(RANGE_VARIABLE) == "LOCALHOST" and not variables.get(_PEERS_VARIABLE)
    return variables.get(_HUMBLE_VARIABLE) == "1" or (by_range and variables.get("ROS_DISTRO") != "humble")
