PYTHON ?= python3
BIN := .venv/bin
SITE := -c 'import site; print(site.getsitepackages()[0])'
DEMO := LOREWELL_HOME=.demo $(BIN)/lorewell

.PHONY: demo test quick lint kafka

demo: .venv/ready
	@rm -rf .demo
	@echo "== The main job, on the files in examples/"
	@$(DEMO) run examples/history.jsonl examples/update.jsonl
	@echo; echo "== Ana's facts. Her move superseded her old address."
	@$(DEMO) facts --user ana --history
	@echo "== Recall: where do I live?"
	@$(DEMO) recall "where do I live?" --user ana -k 3
	@echo "== The same, as of 1 July 2025"
	@$(DEMO) recall "where do I live?" --user ana -k 1 --as-of 2025-07-01
	@echo "== Ben's facts, after a short answer and a change of address"
	@$(DEMO) facts --user ben
	@echo "== What the model is told"
	@$(DEMO) prompt "Send me the invoice" --user ben

test: .venv/ready .venv-adk/ready .venv-mem0/ready
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder
	.venv-adk/bin/python -m pytest tests/integrations/test_adk.py

quick: .venv/ready
	$(BIN)/pytest -n 2 --dist loadfile -m "not (broker or browser or node or prefect)"

kafka: .venv/ready
	@cd tests && ../$(BIN)/python -m support.kafka_launcher

# Google's ADK needs an older websockets and OpenTelemetry than our pins. The rest is .venv's.
# The empty __init__.py keeps the two OpenTelemetries, a namespace package, from being mixed.
.venv-adk/ready: .venv/ready
	@$(BIN)/python -m venv --clear --without-pip .venv-adk
	@echo "import site; site.addsitedir('$$($(BIN)/python $(SITE))')" >"$$(.venv-adk/bin/python $(SITE))/base.pth"
	@.venv-adk/bin/python -m pip install --quiet --no-compile --disable-pip-version-check --no-warn-conflicts google-adk==2.17.1
	@touch "$$(.venv-adk/bin/python $(SITE))/opentelemetry/__init__.py" $@

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/ready: pyproject.toml constraints.txt
	@echo "Building the environment in .venv. This takes a few minutes, once."
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@

# The real mem0, which tests compare ours with. It needs an older protobuf than our pins.
.venv-mem0/ready: tests/integrations/mem0-requirements.txt
	@$(PYTHON) -m venv --clear .venv-mem0
	@.venv-mem0/bin/python -m pip install --quiet --no-compile --disable-pip-version-check -r $<
	@touch $@
