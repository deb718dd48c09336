# Source this in bash, after `make setup`, to use `ros2` and `geometry-or-tracker` from this checkout.
_checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
_venv=$_checkout/.venv

if [ -f "$_venv/underlay.sh" ]; then  # the ROS 2 that was sourced during `make setup`
  [ -n "${ROS_DISTRO:-}" ] || . "$_venv/underlay.sh"
else
  export AMENT_PREFIX_PATH=$_venv CMAKE_PREFIX_PATH=$_venv RMW_IMPLEMENTATION=rmw_fastrtps_cpp
  export ROS_DISTRO=jazzy ROS_VERSION=2 ROS_PYTHON_VERSION=3
  # With the library path set here, the wheels' bootstrapper need not start every Python twice.
  LD_LIBRARY_PATH=$_venv/lib$(printf ':%s' "$_venv"/lib/python*/site-packages/ros_*.libs)${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  export LD_LIBRARY_PATH _ROS_WHEELS_BOOTSTRAP_COMPLETE=1
fi
. "$_venv/bin/activate"
[ ! -f "$_venv/workspace/install/local_setup.bash" ] || . "$_venv/workspace/install/local_setup.bash"
export PYTHONPATH=$_checkout${PYTHONPATH:+:$PYTHONPATH}  # edits take effect without a build
unset _checkout _venv
