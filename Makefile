# Each target makes the virtual environment it needs. Pass arguments on with ARGS, as in
#     make test ARGS="-k trace"
#     make bench ARGS="--suite permute --threads 1"

PYTHON ?= python3
NEWEST_PYTHON ?= python3.13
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

PIP_INSTALL := -m pip install --quiet --no-compile
CYTHON_SOURCES := $(shell find _ext -name '*.pyx' -o -name '*.px[di]')
C_SOURCES := $(shell find _ext -name '*.[ch]')
BUILT := build/editable/built
MODULES := $(patsubst _ext/%.pyx,tensorops._ext.%,$(wildcard _ext/*.pyx))
TOOLS := .venv-build/ready
RUNTIMES := $(foreach name,demo lint test test-all test-oldest bench,.venv-$(name)/ready)
COPIES := .venv-sanitize/ready .venv-test-newest/ready

# Fresh memory reads as NaN, which shows in a result.
NAN_FILL := malloc_fill_byte=255:max_malloc_fill_size=33554432
# Python itself is not instrumented, so the run times are loaded first. Its leaks are not ours.
SANITIZER_ENV = PYTHONMALLOC=malloc UBSAN_OPTIONS=print_stacktrace=1 \
	LD_PRELOAD=$(shell $(CC) -print-file-name=libasan.so):$(shell $(CC) -print-file-name=libstdc++.so) \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=3:$(NAN_FILL)
# These measure or cap the allocator, which AddressSanitizer replaces.
NOT_SANITIZED := tests/benchmarks tests/safety/test_memory_limits.py

.PHONY: demo test test-all test-oldest test-newest sanitize test-c fuzz lint bench dist-check clean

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
	.venv-test-oldest/bin/python -m pytest $(JOBS) --ignore=tests/adapters $(ARGS)

test-newest: .venv-test-newest/ready
	.ci/test-copy build/test-newest .venv-test-newest/bin/python $(JOBS) $(ARGS)

# A sanitizer writes its report to the real stderr, and then ends the process.
sanitize: .venv-sanitize/ready
	TENSOROPS_SANITIZE=1 TEST_ENV="$(SANITIZER_ENV)" .ci/test-copy build/sanitize \
		.venv-sanitize/bin/python --capture=sys $(NOT_SANITIZED:%=--ignore=%) $(ARGS)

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
	PATH="$(CURDIR)/.venv-lint/bin:$$PATH" cython-lint $(CYTHON_SOURCES)
	rm -rf build/typing && mkdir -p build/typing/tensorops/_ext
	cp _ext/*.py _ext/*.pyi build/typing/tensorops/_ext
	MYPYPATH=build/typing .venv-lint/bin/mypy -p tensorops -p tensorops._ext -p benchmarks -p examples
	MYPYPATH=build/typing .venv-lint/bin/stubtest --allowlist .ci/stubtest-allowlist \
		--ignore-missing-stub --mypy-config-file pyproject.toml --concise $(MODULES)

dist-check: .venv-lint/ready
	.ci/dist-check .venv-lint/bin/python

clean:
	rm -rf build dist *.egg-info _ext/*.so $(dir $(TOOLS) $(RUNTIMES) $(COPIES))

$(TOOLS) $(COPIES): .venv-%/ready: pyproject.toml
	$(if $(filter test-newest,$*),$(NEWEST_PYTHON),$(PYTHON)) -m venv $(@D)
	$(@D)/bin/python .ci/requirements.py $(if $(filter $@,$(COPIES)),build test,$*) > $(@D)/requirements.txt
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
