SHELL := /bin/bash
ENV := . runtime/env.sh &&
WORKSPACE := .venv/workspace
# The demo and the tests talk to nothing beyond this host.
LOCAL := ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST

.PHONY: setup demo test bench lint shell clean

setup: $(WORKSPACE)/built .venv/compiled  ## .venv with the command line, ROS 2 and the built package

demo: setup  ## the graph on a simulated room; pass launch arguments as ARGS="seed:=2"
	$(ENV) $(LOCAL) ros2 launch geometry_or_tracker demo.launch.py $(ARGS)

test: setup  ## everything, the launched graph included; pass pytest's arguments as ARGS
	$(ENV) $(LOCAL) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest $(ARGS)

bench: setup  ## time and memory through every interface, beside two baselines; name cases as ARGS="usual"
	.venv/bin/python -m pip install --quiet --disable-pip-version-check open3d-cpu
	$(ENV) $(LOCAL) python benchmarks/speed.py $(ARGS)

lint: .venv/installed
	.venv/bin/python -m ruff check .
	.venv/bin/python -m ruff format --check .
	.venv/bin/python -m mypy

shell: setup  ## a shell in which `ros2 launch geometry_or_tracker ...` works
	@bash --rcfile <(echo '[ ! -f ~/.bashrc ] || . ~/.bashrc; . runtime/env.sh') || true

clean:  ## remove what `make setup` made
	rm -rf .venv

.venv/installed: setup.py runtime/install.sh runtime/ros.lock
	runtime/install.sh
	@touch $@

.venv/compiled: .venv/installed $(shell find $(addprefix geometry_or_tracker/,kernels lift track) -name '*.py')
	.venv/bin/python -c "from geometry_or_tracker.track import warm_up; warm_up()"
	@touch $@

$(WORKSPACE)/built: .venv/installed CMakeLists.txt package.xml $(wildcard msg/* srv/* scripts/* launch/*.py config/*)
	$(ENV) colcon --log-base $(WORKSPACE)/log build --paths . --symlink-install \
		--build-base $(WORKSPACE)/build --install-base $(WORKSPACE)/install \
		--cmake-args -DBUILD_TESTING=OFF --no-warn-unused-cli
	@touch $@
