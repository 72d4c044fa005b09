PYTHON ?= python3
BIN := .venv/bin
GENERATED ?= services
WORKERS ?= 2

.PHONY: demo test lint protos weights

demo: weights  ## Train on synthetic frames, serve, stream a study and show its curve
	$(BIN)/endorank demo

test: weights  ## Run the tests, with no network but loopback where the system allows it
	OMP_NUM_THREADS=1 OMP_WAIT_POLICY=PASSIVE tests/offline $(BIN)/pytest --numprocesses=$(WORKERS) --dist=worksteal $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

protos: .venv/installed  ## Generate services/endorank/v1 from protos/
	PATH="$(abspath $(BIN)):$$PATH" python -m grpc_tools.protoc -I protos protos/endorank/v1/*.proto \
		$(foreach kind,python grpc_python mypy mypy_grpc,--$(kind)_out=$(GENERATED))

weights: .venv/installed
	$(BIN)/endorank download

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
