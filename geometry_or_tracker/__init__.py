"""Targetless calibration of RGB-D rigs, and 3D point tracking in the room frame."""

from pkgutil import extend_path

# In a checkout this folder would hide the installed one, which holds the generated msg and srv packages.
__path__ = extend_path(__path__, __name__)
