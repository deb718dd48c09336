"""The library and the command line, for pip. colcon builds the ROS 2 package from CMakeLists.txt instead."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

manifest = ElementTree.parse(Path(__file__).with_name("package.xml"))

EXTRAS = {
    "gpu": ["numba-cuda[cu13]>=0.30"],
    "models": [
        "easydict",
        "huggingface-hub",
        "hydra-core",
        "kornia",
        "mediapy",
        "pandas",
        "pypng",
        "uniception==0.1.7",
    ],
    "ray": ["ray>=2.52"],
    "view": ["rerun-sdk>=0.47"],
}
TOOLS = ["mypy==2.5.0", "psutil", "pytest>=8", "ruff==0.17.8", "types-PyYAML"]

setup(
    name="geometry-or-tracker",
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    license=manifest.findtext("license"),
    packages=find_packages(include=["geometry_or_tracker*"]),
    package_data={"geometry_or_tracker": ["py.typed", "view/*.html", "track/learned/*.safetensors"]},
    python_requires=">=3.10",
    install_requires=[
        "av>=12",
        "filelock>=3.12",
        "jinja2>=3",
        "numba>=0.61",
        "numpy>=1.24",
        "opencv-python-headless>=4.8",
        "rosbags>=0.11",
        "safetensors>=0.4",
        "scipy>=1.8",
        "simplejpeg>=1.9",
        "torch>=2.4",
        "tqdm>=4.60",
    ],
    extras_require=EXTRAS | {"dev": TOOLS + EXTRAS["gpu"] + EXTRAS["ray"] + EXTRAS["view"]},
    entry_points={"console_scripts": ["geometry-or-tracker = geometry_or_tracker.cli:main"]},
)
