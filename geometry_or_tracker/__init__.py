"""Targetless calibration of RGB-D rigs, and 3D point tracking in the room frame."""

import os
from pkgutil import extend_path

# torch reads this as it loads. Its idle threads would spin, which is many times slower once anything else wants a core.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

# In a checkout this folder would hide the installed one, which holds the generated msg and srv packages.
__path__ = extend_path(__path__, __name__)
