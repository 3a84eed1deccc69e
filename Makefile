PYTHON ?= python3

.PHONY: demo test lint reference bench accuracy labels series calendar unseen

demo: .venv/has-plot
	mkdir -p build
	.venv/bin/anomaly fit sample_data/train.csv -o build/demo.npz
	.venv/bin/anomaly tune build/demo.npz sample_data/validation.csv --label label
	.venv/bin/anomaly watch build/demo.npz sample_data/test.csv --report build/report.html
	.venv/bin/anomaly score build/demo.npz sample_data/test.csv --top 5 --explain
	.venv/bin/anomaly evaluate build/demo.npz sample_data/test.csv --label label

test: .venv/has-dev
	.venv/bin/pytest -q -n auto --maxprocesses 4

lint: .venv/has-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

reference: .venv/has-dev
	{ printf '# Commands\n\nThese are the help texts, as `make reference` writes them.\n'; \
	for name in fit watch status accept tune score evaluate scan inspect; do \
		printf '\n## %s\n\n```text\n' $$name; COLUMNS=112 .venv/bin/anomaly $$name -h; echo '```'; \
	done; } > docs/commands.md

bench: .venv/has-bench
	.venv/bin/python benchmarks/speed.py $(ARGS)

accuracy: .venv/has-bench
	.venv/bin/python benchmarks/accuracy.py $(ARGS)

labels: .venv/has-bench
	.venv/bin/python benchmarks/labels.py $(ARGS)

series: .venv/has-bench
	.venv/bin/python benchmarks/series.py $(ARGS)

calendar: .venv/has-bench
	.venv/bin/python benchmarks/series.py $(ARGS) --prophet

# GutenTAG needs an older SciPy, so it has an environment of its own.
unseen: .venv/has-bench
	$(PYTHON) -m venv build/gutentag
	build/gutentag/bin/pip install --quiet --disable-pip-version-check timeeval-gutentag==1.5.0
	TQDM_DISABLE=1 build/gutentag/bin/python benchmarks/unseen.py build/unseen
	.venv/bin/python benchmarks/series.py build/unseen

# Installs the package with one extra.
.venv/has-%: pyproject.toml
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
