"""Only ros/ needs ROS, and imports point one way."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGE = "geometry_or_tracker"
LAYERS = [  # a part may import those of earlier layers
    {"geometry", "motion"},
    {"kernels"},
    {"settings"},
    {"rectify", "lift"},
    {"track"},
    {"presets", "backends"},
    {"recordings"},
    {"simulate", "evaluate"},
    {"view"},
    {"cli"},
    {"ros", "__main__"},
]
LAYER = {part: level for level, parts in enumerate(LAYERS) for part in parts}
OUTSIDE_ROS = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts): file
    for file in sorted((ROOT / PACKAGE).rglob("*.py"))
    if ROOT / PACKAGE / "ros" not in file.parents
}


def is_ros(module):
    top = module.partition(".")[0]
    return (
        top.startswith(("rcl", "rosidl", "rosbag2_py", "tf2", "ament", "launch"))
        or top.endswith(("_msgs", "_msgs_py", "_srvs", "_interfaces"))
        or top in ("message_filters", "cv_bridge")
        or module.startswith(tuple(f"{PACKAGE}.{part}" for part in ("ros", "msg", "srv")))
    )


def imported_by(module, file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"{source}.{alias.name}" for alias in node.names)


def python(code):
    result = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def test_imports_point_one_way():
    wrong = []
    for module, file in OUTSIDE_ROS.items():
        part = module.split(".")[1]
        for target in imported_by(module, file):
            other = target.split(".")[1] if target.startswith(f"{PACKAGE}.") else part
            if is_ros(target) or (other != part and LAYER[other] >= LAYER[part]):
                wrong.append(f"{module} imports {target}")
    assert not wrong


def test_everything_outside_ros_imports_with_ros_blocked():
    modules = [module.removesuffix(".__init__") for module in OUTSIDE_ROS]
    blocked = ["rclpy", "rosidl_parser", "builtin_interfaces", "std_msgs", "sensor_msgs", "message_filters", "tf2_ros"]
    loaded = python(
        f"import importlib, sys; sys.modules.update(dict.fromkeys({blocked}))\n"
        f"for module in {modules}: importlib.import_module(module)\n"
        "print(*(name for name, module in sys.modules.items() if module))"
    )
    assert set(modules) <= set(loaded) and not list(filter(is_ros, loaded))


def test_commands_load_only_what_they_need():
    assert "torch" not in python(f"import sys, {PACKAGE}.cli; print(*sys.modules)")
    assert not {"rosbags", "scipy.spatial"} & set(python(f"import sys, {PACKAGE}.cli.convert; print(*sys.modules)"))


def test_the_default_back_ends_load_no_adapter():
    loaded = python(f"import sys, {PACKAGE}.backends; print(*sys.modules)")
    assert not [name for name in loaded if "mapanything" in name or "mvtracker" in name]
