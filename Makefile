# Every target sets up what it needs. Python 3.11+, make and a C compiler are enough.
#   make test ARGS='-k trellis'     make bench ARGS=scoring     make demo PYTHON=python3.12

PYTHON ?= python3
VENV ?= .venv
ARGS =
# Further extras for `make test` and `make bench`, which skip some work otherwise: EXTRAS='dnn cluster'
EXTRAS ?=

BIN = $(VENV)/bin
PIP_INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check
# The kernels are built in place; the `kernels` step does that, so that it can be incremental.
INSTALL = PYHMMK_SKIP_KERNELS=1 $(PIP_INSTALL) --no-build-isolation --editable
BUILD_REQUIRES = import tomllib; \
	print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")
EXTRA_REQUIRES = import sys, tomllib; \
	extras = tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]; \
	print(*extras[sys.argv[1]], sep="\n")

KERNEL_SOURCES := $(wildcard pyhmmk/kernels/*.pyx pyhmmk/kernels/*.pxd pyhmmk/kernels/simd/*.[ch])
# The checkout holds one build at a time, and this file's name says which.
KERNELS := build/in-place/$(subst /,_,$(VENV))$(if $(filter 1,$(PYHMMK_CHECK_BOUNDS)),-checked)

.PHONY: build demo test test-windows test-arm lint bench fuzz clean
.NOTPARALLEL:  # two pips must not write to one environment

# Like pip, compile the Python too: tools start much faster where imports may not write byte code.
build: $(KERNELS)
	@$(BIN)/python -m compileall -q pyhmmk tools

demo: build
	$(BIN)/pyhmmk demo $(ARGS)

test: build $(VENV)/.extra-test $(EXTRAS:%=$(VENV)/.extra-%)
	$(BIN)/python -m pytest $(ARGS)

# Under wine and qemu. PLATFORM_CACHE names a folder for their Pythons; ARGS replaces the tests.
test-windows test-arm: test-%: build
	bash .ci/platforms/run $* $(BIN)/python $(ARGS)

lint: $(VENV)/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy pyhmmk tools benchmarks $(wildcard recipes/*.py recipes/*/*.py)
	$(BIN)/lint-imports

# On a normal install, as users have: an editable one makes every command start more slowly.
bench: $(BIN)/pip
	$(BIN)/python -m venv build/bench
	build/bench/bin/pip install --quiet --disable-pip-version-check $(patsubst %,'.[%]',bench $(EXTRAS))
	build/bench/bin/python benchmarks/run.py $(ARGS)

# With GCC's sanitizers, on Linux. The kernels are built apart from the usual ones.
SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-wrapv
fuzz: $(VENV)/.extra-test
	CFLAGS='$(SANITIZE)' $(BIN)/python setup.py --quiet build --build-base build/sanitized \
		--build-lib build/sanitized/lib
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=1000 \
		PYTHONPATH=$(CURDIR)/build/sanitized/lib:$(CURDIR)/tests $(BIN)/python -P -m fuzzing $(ARGS)

# The environment stays: it may be one of the user's own.
clean:
	rm -rf build dist *.egg-info .hypothesis .*_cache pyhmmk/kernels/*.so
	find pyhmmk tools tests benchmarks -name __pycache__ -prune -exec rm -rf {} +

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "pyhmmk needs Python 3.11 or later; name one with PYTHON=" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml setup.py | $(BIN)/pip
	$(BIN)/python -c '$(BUILD_REQUIRES)' > $(VENV)/build-requirements.txt
	$(PIP_INSTALL) --requirement $(VENV)/build-requirements.txt
	$(INSTALL) .
	@touch $@

# seqeval comes only as source, and needs an isolated build, which an old pip must be asked for.
$(VENV)/.extra-%: $(VENV)/.installed
	$(BIN)/python -c '$(EXTRA_REQUIRES)' $* > $(VENV)/$*-requirements.txt
	$(PIP_INSTALL) --use-pep517 --requirement $(VENV)/$*-requirements.txt
	@touch $@

# setuptools does not notice new compiler flags or directives.
build/.configured: setup.py
	rm -rf build
	@mkdir build && touch $@

$(KERNELS): $(KERNEL_SOURCES) build/.configured $(VENV)/.installed
	@rm -rf $(@D) pyhmmk/kernels/*.so
	$(BIN)/python setup.py --quiet build_ext --inplace
	@mkdir $(@D) && touch $@
