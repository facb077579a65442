# Each target makes the virtual environment it needs. Pass arguments on with ARGS, as in
#     make test ARGS="-k trace"
#     make bench ARGS="--suite permute --threads 1"

PYTHON ?= python3
ARGS ?=

# The release that the adapter is tested with and the published figures were measured against.
TORCH := torch==2.13.0

EXTRAS_test := [test]
EXTRAS_test-all := [test,jax,torch,dask,autoray,cotengra,pyscf,quimb,tensorly]
EXTRAS_bench := [bench]
PINS_test-all := $(TORCH)
PINS_bench := $(TORCH)

PIP_INSTALL := -m pip install --quiet --no-compile
CYTHON_SOURCES := $(shell find _ext -name '*.pyx' -o -name '*.px[di]')
C_SOURCES := $(shell find _ext -name '*.[ch]')
BUILT := build/editable/built
TOOLS := .venv-build/ready .venv-lint/ready
RUNTIMES := $(foreach name,demo test test-all bench,.venv-$(name)/ready)

.PHONY: demo test test-all lint bench dist-check clean

demo: .venv-demo/ready $(BUILT)
	.venv-demo/bin/python examples/quickstart.py

test: .venv-test/ready $(BUILT)
	.venv-test/bin/python -m pytest --ignore=tests/adapters $(ARGS)

test-all: .venv-test-all/ready $(BUILT)
	.venv-test-all/bin/python -m pytest -ra --junitxml=build/test-all.xml $(ARGS)
	@if grep -Eq 'pytest\.skip|collection skipped' build/test-all.xml; then \
		echo "test-all must skip nothing: see the tests marked SKIPPED above" >&2; exit 1; fi

bench: .venv-bench/ready $(BUILT)
	.venv-bench/bin/python -m benchmarks.compare $(ARGS)

# mypy finds a package by its folder, so it is shown _ext/ under the name it is imported by.
lint: .venv-lint/ready
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check --exclude '*.md' .
	PATH="$(CURDIR)/.venv-lint/bin:$$PATH" cython-lint $(CYTHON_SOURCES)
	mkdir -p build/typing/tensorops && ln -sfn ../../../_ext build/typing/tensorops/_ext
	MYPYPATH=build/typing .venv-lint/bin/mypy -p tensorops -p tensorops._ext -p benchmarks -p examples

dist-check: .venv-lint/ready
	.ci/dist-check .venv-lint/bin/python

clean:
	rm -rf build dist *.egg-info _ext/*.so $(dir $(TOOLS) $(RUNTIMES))

$(TOOLS): .venv-%/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python .ci/requirements.py $* > $(@D)/requirements.txt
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
