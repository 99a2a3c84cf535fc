# Every target sets up what it needs in .venv. docs/building.md says which also need system packages.

PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -q -n auto
export PATH := $(CURDIR)/$(BIN):$(PATH):$(CURDIR)/.venv/conda/bin
export PIP_DISABLE_PIP_VERSION_CHECK := 1

.PHONY: build demo test test-all test-peers wheel clang emulate emulate-neon emulate-x86 lint nightly tools
.PHONY: wheel-native wheel-cross nightly-tests nightly-compilers nightly-timings
.PHONY: test-windows test-pythons test-gpu emulate-avx512 sanitize sanitize-short docs performance clean
.PRECIOUS: .venv/%.installed

build: .venv/fastops.linked
	$(BIN)/python setup.py --quiet build_ext --inplace

# make demo IMAGE=photo.jpg
demo: build .venv/demo.installed
	$(BIN)/python examples/edges.py $${IMAGE:+-- "$$IMAGE"}

test: build .venv/test.installed
	$(PYTEST) -m "not peer and not slow"

# Everything that `make test` leaves out.
test-all: test-peers
	$(MAKE) -j2 --output-sync emulate-neon clang wheel emulate-x86

test-peers: build .venv/test.installed .venv/peers.installed
	$(PYTEST) -m "peer or slow"

# For x86-64 and aarch64. The one that this machine is not is cross-compiled, and checked under QEMU.
wheel: wheel-native wheel-cross

wheel-native: .venv/build.installed .venv/wheels.installed
	wheelhouse-config/install.sh wheel $$(uname -m)

wheel-cross: .venv/build.installed .venv/wheels.installed
	wheelhouse-config/install.sh wheel $(filter-out $(shell uname -m),x86_64 aarch64)

# These two build wheels of their own, and test them as installed.
test-windows: .venv/build.installed .venv/test.installed
	wheelhouse-config/windows.sh

test-pythons: .venv/pip.ready
	wheelhouse-config/pythons.sh

# Installs and downloads nothing. GPU_PYTHON has fastops, pytest, Hypothesis, and PyTorch or PyOpenCL.
# DEVICE_KIND=cpu rehearses it on PoCL.
GPU_PYTHON ?= $(BIN)/python
DEVICE_KIND ?= gpu
test-gpu:
	DEVICE_KIND=$(DEVICE_KIND) PYTHONSAFEPATH=1 $(GPU_PYTHON) -m pytest -q -rs -o pythonpath= -m peer \
		tests/planner/test_backends.py
	$(GPU_PYTHON) tools/planner_regret.py --kind $(DEVICE_KIND) --seconds 270 --verbose

# Other builds than the one in place get a sample of the kernel tests; `SAMPLE=` gives them all quick tests.
SAMPLE := -p tests.sampling

clang: .venv/pip.ready
	CC=clang CXX=clang++ wheelhouse-config/install.sh git $(SAMPLE)

emulate:
	$(MAKE) -j2 --output-sync emulate-neon emulate-x86

emulate-neon: build .venv/test.installed
	wheelhouse-config/emulate.sh aarch64 max neon $(SAMPLE)

# The second CPU has AVX, but its system does not allow it. The SSE2 kernels are tested natively, and their
# disassembly shows that they need nothing more, so what is left to check here is the choice of tier.
emulate-x86: build .venv/test.installed
	wheelhouse-config/emulate.sh x86_64 Nehalem sse2 $(if $(SAMPLE),tests/runtime/test_tiers.py fastops)
	wheelhouse-config/emulate.sh x86_64 Haswell,-xsave sse2 $(if $(SAMPLE),tests/runtime/test_tiers.py)

# For a machine that has only AVX2. QEMU has no AVX-512, so Clang translates those kernels.
emulate-avx512: build .venv/test.installed
	$(BIN)/python tests/lowered/run.py -m pytest -q -n auto --tier avx512 -m "not (native or peer or slow)"

lint: .venv/lint.installed .venv/test.installed .venv/peers.installed .venv/wheels.installed .venv/conda/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check --quiet .
	$(BIN)/cython-lint $$(git ls-files --cached --others --exclude-standard '*.pyx' '*.pxd' '*.pxi')
	$(BIN)/mypy
	$(BIN)/lint-imports
	shellcheck .ci/run wheelhouse-config/*.sh
	actionlint
	for system in linux macos windows; do \
		$(BIN)/cibuildwheel --config-file wheelhouse-config/cibuildwheel.toml --platform $$system \
			--print-build-identifiers >/dev/null || exit; \
	done

sanitize: build .venv/test.installed
	wheelhouse-config/sanitize.sh pool 300000
	wheelhouse-config/sanitize.sh kernels . -n auto -m "not (native or peer or slow)"

# The code that all filters share, the driver of fused stages, and the best tier's kernels for linear filters
# and statistics. The kernels of `tensor` would take minutes to compile.
BEST_TIER = $(shell $(BIN)/python -c 'import fastops; print(fastops.active_tier())')
sanitize-short: build .venv/test.installed
	wheelhouse-config/sanitize.sh pool 3000
	wheelhouse-config/sanitize.sh kernels '(core|filters|fusion).drivers$$|$(BEST_TIER).(filters|measure)$$' \
		--tier $(BEST_TIER) -m "not native" tests/kernels/test_fences.py tests/fusion/test_random_programs.py

docs: .venv/docs.installed
	$(BIN)/mkdocs build --quiet

# Each part runs even if an earlier one has failed. Those that take timings have the machine to themselves.
nightly: build .venv/test.installed .venv/peers.installed .venv/programs.installed
	$(MAKE) -j1 --keep-going -o build nightly-tests nightly-compilers nightly-timings sanitize

nightly-tests: build .venv/test.installed .venv/peers.installed .venv/programs.installed
	HYPOTHESIS_PROFILE=nightly $(PYTEST)

# For each architecture, the compiler that CI does not use.
nightly-compilers:
	CROSS_CXX=aarch64-linux-gnu-g++ $(MAKE) -j2 --output-sync emulate-neon clang

NIGHTLY_RUNS ?= 5
nightly-timings: build .venv/test.installed .venv/peers.installed
	$(BIN)/python tools/scaling.py
	$(BIN)/python tools/cliffs.py
	$(BIN)/python tools/false_alarms.py --runs $(NIGHTLY_RUNS)

# On an otherwise idle machine. `make performance FULL=1` measures every size and content.
performance: build .venv/test.installed .venv/peers.installed .venv/programs.installed
	$(BIN)/python tools/performance.py $(if $(FULL),--full)
	$(BIN)/python tools/cliffs.py --page docs/cliff-performance.md

clean:
	rm -rf build dist
	find fastops -name '*.so' -delete

.venv/pip.ready:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fastops needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	@touch $@

# Every group of packages at once, so that targets can then run side by side.
GROUPS := build demo test peers lint wheels docs
tools: .venv/pip.ready
	$(BIN)/python -m pip install --quiet $(GROUPS:%=--group %)
	@touch $(GROUPS:%=.venv/%.installed)

.venv/conda/ready: .venv/pip.ready
	command -v actionlint && command -v shellcheck || \
		micromamba create --quiet --yes --prefix $(CURDIR)/$(@D) --channel conda-forge actionlint shellcheck
	@mkdir -p $(@D) && touch $@

.venv/%.installed: pyproject.toml .venv/pip.ready
	$(BIN)/python -m pip install --quiet --group $*
	@touch $@

.venv/fastops.linked: .venv/build.installed
	@echo "Compiling the kernels for every tier; the first time takes a few minutes."
	PYTHONWARNINGS=ignore $(BIN)/python -m pip install --quiet --no-build-isolation --editable .
	@touch $@
