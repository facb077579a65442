# Each target makes the environment it needs. Pass arguments on with ARGS, as in
#     make test ARGS="-k trace"
#     make bench ARGS="--suite permute --threads 1"

PYTHON ?= python3
# These two come from conda-forge, by micromamba, unless they are given.
NEWEST_PYTHON ?= .venv-conda-newest/bin/python
FREE_THREADED_PYTHON ?= .venv-conda-free-threaded/bin/python
# Which of the three `wheel` and `dist-check` are for: usual, newest or free-threaded.
FOR ?= usual
ARGS ?=
JOBS ?= --numprocesses 2

# The release that the adapter is tested with and the published figures were measured against.
TORCH := torch==2.13.0

EXTRAS_test := [test]
EXTRAS_test-all := [test,jax,torch,dask,autoray,cotengra,numba,pyscf,quimb,tensorly]
EXTRAS_test-oldest := [test]
EXTRAS_lint := [lint]
EXTRAS_bench := [bench]
PINS_test-all := $(TORCH) astropy mypy pint xarray
PINS_test-oldest = $(shell $(PYTHON) .ci/requirements.py oldest)
PINS_bench := $(TORCH)

PYTHON_usual := $(PYTHON)
PYTHON_newest := $(NEWEST_PYTHON)
PYTHON_free-threaded := $(FREE_THREADED_PYTHON)

CONDA_newest := 'python=3.14.*=*_cp314'
CONDA_free-threaded := python=3.14 python-freethreading
CONDA_SCIPY = python=$(shell $(PYTHON) -c 'import sys; print(*sys.version_info[:2], sep=".")') scipy
CONDA_mkl = $(CONDA_SCIPY) 'libblas=*=*mkl'
CONDA_blis = $(CONDA_SCIPY) 'libblas=*=*blis'
CONDA_openmp = $(CONDA_SCIPY) 'libblas=*=*openblas' 'libopenblas=*=openmp*'

PIP_INSTALL := -m pip install --quiet --no-compile
CYTHON_SOURCES := $(shell find _ext -name '*.pyx' -o -name '*.px[di]')
C_SOURCES := $(shell find _ext tensorops/include -name '*.[ch]')
PACKAGED := $(CYTHON_SOURCES) $(C_SOURCES) setup.py pyproject.toml MANIFEST.in tensorops/capi.pxd \
	$(shell find _ext tensorops -name '*.py' -o -name '*.pyi')
BUILT := build/editable/built
MODULES := $(patsubst _ext/%.pyx,tensorops._ext.%,$(wildcard _ext/*.pyx))
RUNTIMES := $(foreach name,demo lint test test-all test-oldest bench,.venv-$(name)/ready)
OTHER_BLAS := mkl blis openmp
WHEELS := usual newest free-threaded

# test-all runs every test. The other environments run those that they could change.
# A release of Python, NumPy or SciPy has no bearing on the kernels and their tiling.
NOT_BY_RELEASE := tests/adapters tests/benchmarks \
	$(patsubst %,tests/engine/test_%.py,block_edges layouts routes) \
	$(patsubst %,tests/safety/test_%.py,axis_fuzz fuzzed_updates large_offsets memory_limits)
BY_BLAS := tests/engine tests/safety/test_thread_limits.py
BY_GIL := tests/capi tests/engine/test_concurrency.py tests/autodiff/test_tape.py \
	$(patsubst %,tests/safety/test_%.py,shared_state blas_sharing interrupts)
# AddressSanitizer replaces the allocator, which some of these measure or cap.
NOT_SANITIZED := tests/adapters tests/benchmarks tests/safety/test_memory_limits.py \
	tests/test_docs.py '*_example.py'

# Fresh memory reads as NaN, which shows in a result.
NAN_FILL := malloc_fill_byte=255:max_malloc_fill_size=33554432
# Python itself is not instrumented, so the run times are loaded first. Its leaks are not ours.
SANITIZER_ENV = PYTHONMALLOC=malloc UBSAN_OPTIONS=print_stacktrace=1 \
	LD_PRELOAD=$(shell $(CC) -print-file-name=libasan.so):$(shell $(CC) -print-file-name=libstdc++.so) \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=3:$(NAN_FILL)

.PHONY: demo test test-all test-oldest test-newest test-free-threaded $(OTHER_BLAS:%=test-%) \
	sanitize test-c fuzz lint bench wheel dist-check clean

demo: .venv-demo/ready $(BUILT)
	.venv-demo/bin/python examples/quickstart.py

test: .venv-test/ready $(BUILT)
	.venv-test/bin/python -m pytest $(JOBS) --ignore=tests/adapters $(ARGS)

test-all: .venv-test-all/ready $(BUILT)
	.venv-test-all/bin/python -m pytest $(JOBS) -ra --junitxml=build/test-all.xml $(ARGS)
	@if grep -Eq 'pytest\.skip|collection skipped' build/test-all.xml; then \
		echo "test-all must skip nothing: see the tests marked SKIPPED above" >&2; exit 1; fi

# The usual build, made against the newest NumPy and SciPy as pip makes it, run with the oldest.
test-oldest: .venv-test-oldest/ready $(BUILT)
	.venv-test-oldest/bin/python -m pytest $(JOBS) $(NOT_BY_RELEASE:%=--ignore=%) $(ARGS)

# These two test an installed wheel. PYTHONSAFEPATH keeps the checkout from hiding it.
test-newest: .venv-wheel-newest/ready
	PYTHONSAFEPATH=1 $(<D)/bin/python -m pytest $(JOBS) $(NOT_BY_RELEASE:%=--ignore=%) $(ARGS)

# In one process, so that its threads have the cores to themselves.
test-free-threaded: .venv-wheel-free-threaded/ready
	PYTHONSAFEPATH=1 $(<D)/bin/python -m pytest $(or $(ARGS),$(BY_GIL))

# The usual build, run with conda-forge's SciPy on another BLAS.
$(OTHER_BLAS:%=test-%): test-%: .venv-conda-%/ready $(BUILT)
	$(<D)/bin/python -m pytest $(JOBS) $(or $(ARGS),$(BY_BLAS))

# A sanitizer writes its report to the real stderr, and then ends the process.
sanitize: .venv-sanitize/ready
	TENSOROPS_SANITIZE=1 TEST_ENV="$(SANITIZER_ENV)" .ci/test-copy build/sanitize $(<D)/bin/python \
		$(JOBS) --capture=sys $(NOT_SANITIZED:%=--ignore-glob=%) $(ARGS)

test-c:
	$(MAKE) --file tests/safety/c/Makefile --jobs 2 $(ARGS)

fuzz: .venv-test/ready $(BUILT)
	PYTHONPATH=tests .venv-test/bin/python tests/safety/fuzz_updates.py $(ARGS)

bench: .venv-bench/ready $(BUILT)
	.venv-bench/bin/python -m benchmarks.compare $(ARGS)

# mypy finds a package by its folder, so it is shown the stubs under the name they are imported by.
lint: .venv-lint/ready $(BUILT)
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check --exclude '*.md' .
	PATH="$(CURDIR)/.venv-lint/bin:$$PATH" cython-lint $(CYTHON_SOURCES) tensorops/*.pxd tests/capi/*/*.pyx
	rm -rf build/typing && mkdir -p build/typing/tensorops/_ext
	cp _ext/*.py _ext/*.pyi build/typing/tensorops/_ext
	MYPYPATH=build/typing .venv-lint/bin/mypy -p tensorops -p tensorops._ext -p benchmarks -p examples
	MYPYPATH=build/typing .venv-lint/bin/stubtest --allowlist .ci/stubtest-allowlist \
		--ignore-missing-stub --mypy-config-file pyproject.toml --concise $(MODULES)

wheel: build/wheel-$(FOR)/built
	mkdir -p dist && cp -v $(<D)/*.whl dist

dist-check: build/wheel-$(FOR)/built
	.ci/dist-check $(PYTHON_$(FOR)) $(<D)/*.whl

clean:
	rm -rf build dist *.egg-info _ext/*.so .venv-*/

GROUPS_build := build
GROUPS_sanitize := build test
GROUPS_packaging := packaging
.venv-build/ready .venv-sanitize/ready .venv-packaging/ready: .venv-%/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python .ci/requirements.py $(GROUPS_$*) > $(@D)/requirements.txt
	$(@D)/bin/python $(PIP_INSTALL) -r $(@D)/requirements.txt
	touch $@

# An editable wheel only points at the checkout, so one build serves every environment. Keeping
# its folders under build/, not in temporary ones, means that only what changed is compiled again.
$(BUILT): .venv-build/ready setup.py $(CYTHON_SOURCES) $(C_SOURCES)
	rm -rf $(@D) && mkdir -p $(@D)
	printf '[build_ext]\nbuild_lib = $(@D)-lib\nbuild_temp = $(@D)-temp\n' > $(@D)/setup.cfg
	DIST_EXTRA_CONFIG=$(@D)/setup.cfg .venv-build/bin/python -c \
		'from setuptools import build_meta; build_meta.build_editable("$(@D)", {"--global-option": ["-q"]})'
	touch $@

$(RUNTIMES): .venv-%/ready: pyproject.toml | $(BUILT)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip uninstall --quiet --quiet --yes tensorops
	$(@D)/bin/python $(PIP_INSTALL) "$$(echo build/editable/*.whl)$(EXTRAS_$*)" $(PINS_$*)
	touch $@

$(patsubst %,.venv-conda-%/bin/python,newest free-threaded $(OTHER_BLAS)): .venv-conda-%/bin/python:
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv-conda-$* --channel conda-forge pip $(CONDA_$*)

$(OTHER_BLAS:%=.venv-conda-%/ready): %/ready: pyproject.toml | %/bin/python $(BUILT)
	$(@D)/bin/python -m pip uninstall --quiet --quiet --yes tensorops
	$(@D)/bin/python $(PIP_INSTALL) --root-user-action=ignore "$$(echo build/editable/*.whl)[test]"
	touch $@

build/wheel-newest/built: | $(filter .venv-%,$(NEWEST_PYTHON))
build/wheel-free-threaded/built: | $(filter .venv-%,$(FREE_THREADED_PYTHON))
$(WHEELS:%=build/wheel-%/built): build/wheel-%/built: .venv-packaging/ready $(PACKAGED)
	.ci/build-wheel .venv-packaging/bin $(PYTHON_$*) $(@D)
	touch $@

$(WHEELS:%=.venv-wheel-%/ready): .venv-wheel-%/ready: build/wheel-%/built
	$(PYTHON_$*) -m venv --clear $(@D)
	$(@D)/bin/python $(PIP_INSTALL) "$$(echo $(<D)/*.whl)[test]"
	touch $@
