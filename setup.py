"""The library and the command line, for pip. colcon builds the ROS 2 package from CMakeLists.txt instead."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

manifest = ElementTree.parse(Path(__file__).with_name("package.xml"))

setup(
    name="geometry-or-tracker",
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    license=manifest.findtext("license"),
    packages=find_packages(include=["geometry_or_tracker*"]),
    package_data={"geometry_or_tracker": ["py.typed"]},
    python_requires=">=3.10",
    install_requires=[
        "numpy>=1.21",
        "opencv-python-headless>=4.8",
        "rosbags>=0.11",
        "scipy>=1.8",
        "torch>=2.4",
        "tqdm>=4.60",
    ],
    extras_require={"dev": ["mypy==2.5.0", "pytest>=8", "ruff==0.17.8", "types-PyYAML"]},
    entry_points={"console_scripts": ["geometry-or-tracker = geometry_or_tracker.cli:main"]},
)
