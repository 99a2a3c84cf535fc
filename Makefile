# Every target sets up what it needs in .venv. Only `emulate`, `test-all` and `nightly` need system packages.

PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -q -n auto
export PATH := $(CURDIR)/$(BIN):$(PATH)
export PIP_DISABLE_PIP_VERSION_CHECK := 1

.PHONY: build demo test test-all emulate emulate-neon emulate-x86 lint nightly performance network-performance clean
.PRECIOUS: .venv/%.installed

build: .venv/fastops.linked
	$(BIN)/python setup.py --quiet build_ext --inplace

# make demo IMAGE=photo.jpg
demo: build .venv/demo.installed
	$(BIN)/python examples/edges.py $${IMAGE:+-- "$$IMAGE"}

test: build .venv/test.installed
	$(PYTEST) -m "not peer and not slow"

# Everything that `make test` leaves out.
test-all: build .venv/test.installed .venv/peers.installed
	$(PYTEST) -m "peer or slow"
	$(MAKE) emulate

emulate: build .venv/test.installed
	$(MAKE) -j2 --output-sync emulate-neon emulate-x86

emulate-neon:
	wheelhouse-config/emulate.sh aarch64 max neon

# The second CPU has AVX, but its system does not allow it. It runs the same code as the first, so only
# `make nightly` repeats every test on it.
SECOND_CPU_TESTS := tests/runtime fastops
emulate-x86:
	wheelhouse-config/emulate.sh x86_64 Nehalem sse2
	wheelhouse-config/emulate.sh x86_64 Haswell,-xsave sse2 $(SECOND_CPU_TESTS)

lint: .venv/lint.installed .venv/test.installed .venv/peers.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check --quiet .
	$(BIN)/cython-lint $$(find fastops -name '*.pyx' -o -name '*.pxd')
	$(BIN)/mypy
	$(BIN)/lint-imports

nightly: build .venv/test.installed .venv/peers.installed
	HYPOTHESIS_PROFILE=nightly $(PYTEST)
	HYPOTHESIS_PROFILE=quick $(MAKE) emulate SECOND_CPU_TESTS=
	$(BIN)/python tools/false_alarms.py

# About half an hour and five minutes, on an otherwise idle machine.
BENCH := $(BIN)/fastops bench --mode nightly --time-budget 0.4 --backend fastops
performance: build .venv/test.installed .venv/peers.installed
	$(BENCH) --backend opencv --filter '^(nd)?image' --threads 1 --json build/opencv-1.json >/dev/null
	$(BENCH) --backend opencv --filter '^(nd)?image' --threads 2 --json build/opencv-2.json >/dev/null
	$(BENCH) --backend scipy --filter '^ndimage(?!.*window=(15|21|31))' --json build/scipy.json >/dev/null
	$(BENCH) --backend numpy --filter standardize --json build/numpy.json >/dev/null
	$(BIN)/fastops report $(patsubst %,build/%.json,opencv-1 opencv-2 scipy numpy) --summary \
		--title "Performance on images (make performance)" --output docs/performance.md --chart docs/speedups.svg

network-performance: build .venv/test.installed .venv/peers.installed
	for n in 1 2; do \
		$(BENCH) --backend torch --filter '^nn' --threads $$n --json build/torch-$$n.json >/dev/null && \
		$(BENCH) --backend numpy --filter 'matmul|^elementwise|^layout' --threads $$n --json build/numpy-$$n.json \
			>/dev/null || exit; \
	done
	$(BIN)/fastops report $(patsubst %,build/%.json,torch-1 torch-2 numpy-1 numpy-2) --summary \
		--title "Performance on networks (make network-performance)" --output docs/network-performance.md

clean:
	rm -rf build
	find fastops -name '*.so' -delete

.venv/pip.ready:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fastops needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	@touch $@

.venv/%.installed: pyproject.toml .venv/pip.ready
	$(BIN)/python -m pip install --quiet --group $*
	@touch $@

.venv/fastops.linked: .venv/build.installed
	@echo "Compiling the kernels for every tier; the first time takes a minute or two."
	PYTHONWARNINGS=ignore $(BIN)/python -m pip install --quiet --no-build-isolation --editable .
	@touch $@
