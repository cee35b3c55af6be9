BIN := .venv/bin
# The tests start hundreds of processes, and each would compile Sayso again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-sqlite test-postgres test-more-clis bench faults mutations lint lock

demo:
	@scripts/setup demo
	@$(BIN)/sayso demo $(if $(PORT),--port $(PORT))

test:
	@scripts/setup test
	@$(MAKE) --no-print-directory --keep-going --jobs=2 --output-sync test-sqlite test-postgres

test-sqlite test-postgres: test-%:
	$(BIN)/pytest --database=$* -p no:cacheprovider $(ARGS)

test-more-clis:
	@scripts/setup test opencode-ai@1.19.5 @google/gemini-cli@0.72.0
	$(BIN)/pytest -m more_clis $(ARGS)

bench:
	@scripts/setup test
	$(BIN)/python -m tests.bench $(ARGS)

faults:
	@scripts/setup test
	$(BIN)/python -m tests.faults $(ARGS)

mutations:
	@scripts/setup test
	$(BIN)/python -m tests.faults.mutations $(ARGS)

lint:
	@scripts/setup lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	home=$$(mktemp -d); trap 'rm -rf "$$home"' EXIT; \
	SAYSO_HOME=$$home DATABASE_URL= $(BIN)/python manage.py makemigrations --check --dry-run

lock:
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		--output-file requirements.lock pyproject.toml
