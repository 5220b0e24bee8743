# Needs only Python 3.11+ and make: uv is installed into .tools, and the project into .venv.
UV := .tools/bin/uv
RUN := $(UV) run --frozen

.PHONY: demo live test lint

demo: $(UV)
	$(RUN) --no-dev gprf analyze examples/junction.csv.gz --north 0 -o out
	@echo "Open out/report.html"

live: $(UV)
	$(RUN) --no-dev --extra serve gprf analyze examples/junction.csv.gz --north 0 -o out
	rm -f out/live.sqlite*
	$(RUN) --no-dev --extra serve gprf serve junction=out/scene.gprf examples/junction.csv.gz \
		--replay 4 --database out/live.sqlite

test: $(UV)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(RUN) pytest -q -n 2

lint: $(UV)
	$(UV) lock --check
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

$(UV):
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv
