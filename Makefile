# Every target sets itself up in $(VENV), from Python and make alone.
PYTHON ?= python3
VENV ?= .venv
EXPERIMENT ?= paper

BIN := $(abspath $(VENV))/bin
.DEFAULT_GOAL := help
.PHONY: help sweep report test check verify bench docs

# ARGS and STORE travel in the environment, where neither make nor the shell expands them. Python splits
# ARGS into words as a shell would, and appends them to the command.
unexport ARGS STORE
export LONGRUN_ARGS := $(value ARGS)
export LONGRUN_STORE := $(value STORE)
WITH_ARGS = exec "$(BIN)/python" -I -c "$$LONGRUN_WITH_ARGS"
define LONGRUN_WITH_ARGS
import os, shlex, sys
try:
    words = shlex.split(os.environ["LONGRUN_ARGS"])
except ValueError as error:
    sys.exit(f"Cannot split ARGS into words: {error}.")
os.execv(sys.argv[1], sys.argv[1:] + words)
endef
export LONGRUN_WITH_ARGS

TO_RUN := $(VENV)/has-$(if $(findstring s3://,$(LONGRUN_STORE) $(LONGRUN_ARGS)),s3,core)
STORES := $(VENV)/stores-$(shell echo $$PPID)
SETTINGS = $(if $(EXPERIMENT),'experiment=$(EXPERIMENT)') $(if $(CLUSTER),'cluster=$(CLUSTER)') \
	$(if $(LONGRUN_STORE),"store=$$LONGRUN_STORE")
# Each test process compiles kernels and may start workers, so more than a few only fill the memory.
PYTEST = "$(BIN)/pytest" -n auto --maxprocesses 4

help:
	@echo 'make sweep    set up, sweep, report   [EXPERIMENT=paper] [CLUSTER=local] [STORE=path] [ARGS=...]'
	@echo 'make report   report on a store       [STORE=path, by default the latest]'
	@echo 'make test     the quick tests'
	@echo 'make check    lint, formatting and types'
	@echo 'make verify   the heavy statistical and fault-injection tests'
	@echo 'make bench    the benchmarks, beside their baselines'
	@echo 'make docs     the manual as a site, in docs/_build'
	@echo
	@echo "ARGS goes to the target's command as typed:  make sweep ARGS='policy.k=range(1,7) horizon=1e15'"
	@echo 'PYTHON ($(PYTHON)) creates the environment VENV ($(VENV)). For the settings:  make sweep ARGS=--help'

# --list-stores leaves out a URL that has storage_options. The report then takes them from the same arguments.
sweep: $(TO_RUN)
	@rm -f "$(STORES)"
	@$(WITH_ARGS) "$(BIN)/longrun-sweep" --list-stores "$(STORES)" $(SETTINGS)
	@[ -f "$(STORES)" ] || exit 0; \
		[ -s "$(STORES)" ] || { rm "$(STORES)"; $(WITH_ARGS) "$(BIN)/longrun-report" --sweep $(SETTINGS); }; \
		{ rm "$(STORES)"; while IFS= read -r store; do "$(BIN)/longrun-report" "$$store" || exit; done; } < "$(STORES)"

report: $(TO_RUN)
	@$(WITH_ARGS) "$(BIN)/longrun-report" $(if $(LONGRUN_STORE),"$$LONGRUN_STORE")

test: $(VENV)/has-test
	@$(WITH_ARGS) $(PYTEST)

check: $(VENV)/has-test
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

verify: $(VENV)/has-test
	@$(WITH_ARGS) $(PYTEST) -m heavy

bench: $(VENV)/has-bench
	@$(WITH_ARGS) "$(BIN)/python" -m benchmarks

docs: $(VENV)/has-docs
	"$(BIN)/python" docs/generate.py
	"$(BIN)/sphinx-build" --quiet --fresh-env --fail-on-warning docs docs/_build
	@echo 'Open docs/_build/index.html'

# has-<extra> records an install with that extra; has-core, one with none.
$(VENV)/has-%: pyproject.toml constraints.txt
	@[ -x "$(BIN)/pip" ] || { \
		$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
			echo 'This needs Python 3.11 or later, and $(PYTHON) is older or missing. Name one: make PYTHON=python3.12 ...' >&2; \
			exit 2; }; \
		$(PYTHON) -m venv "$(VENV)"; }
	@echo 'Installing into $(VENV); later runs skip this.'
	@"$(BIN)/python" -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.$(if $(filter core,$*),,[$*])'
	@touch "$(VENV)/has-core" "$@"
