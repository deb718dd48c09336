"""Tuning without which large images do not arrive. It never replaces a choice that the user has made."""

import os
from pathlib import Path

from ament_index_python.packages import get_package_share_path

from .names import PACKAGE

PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
_USER_CHOICES = (PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS")
_FILES_THAT_FAST_DDS_READS = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
# glibc would hand every freed image back to the kernel, and fault its pages in again for the next.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}


def profile() -> Path:
    """Our Fast DDS profile. Humble's ROS_LOCALHOST_ONLY would not confine a UDP transport that a profile adds."""
    name = "fastdds_localhost.xml" if os.environ.get("ROS_LOCALHOST_ONLY") == "1" else "fastdds.xml"
    return get_package_share_path(PACKAGE) / "config" / name


def advice() -> str:
    """What a driver needs whose images are being lost."""
    return f"start its driver after `export {PROFILE_VARIABLE}={profile()}`"


def tuning() -> dict[str, str]:
    """What to add to the environment of a process that sends or receives images."""
    added = {name: value for name, value in _ALLOCATOR.items() if name not in os.environ}
    chosen = any(map(os.environ.get, _USER_CHOICES)) or any(Path(name).exists() for name in _FILES_THAT_FAST_DDS_READS)
    return added if chosen else added | {PROFILE_VARIABLE: str(profile())}
