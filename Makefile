# Needs only Python 3.11+ and make: uv is installed into .tools, and the project into .venv.
UV := .tools/bin/uv
RUN := $(UV) run --frozen

.PHONY: demo test lint

demo: $(UV)
	$(RUN) --no-dev gprf analyze examples/junction.csv.gz --north 0 -o out
	@echo "Open out/report.html"

test: $(UV)
	$(RUN) pytest -q -n 2

lint: $(UV)
	$(UV) lock --check
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

$(UV):
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv
