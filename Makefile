PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The peers' licences differ from ours, so they get an environment of their own.
PEERS := $(VENV)-bench

# Modules of benchmarks/. Run one with `make bench-NAME`.
BENCHMARKS := presets ksvd learning real_noise masks flux stacks batches large classifier incoherence
FIGURES := smith_elad lin_liu_zha

.PHONY: help setup demo test lint check-install data bench bench-all figures readme-figure clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z%-]+:.*## / { printf "%-15s %s\n", $$1, $$2 }' Makefile

setup: $(VENV)/installed ## Install into .venv, with every extra and the development tools

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile --editable ".[dev]"
	touch $@

$(PEERS)/installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --editable ".[fits,big]" -r benchmarks/requirements.txt
	touch $@

demo: setup ## Denoise a sample and print its PSNR
	$(BIN)/dldenoise run sample_images/camera-noisy.png --sigma 25 \
		--reference sample_images/camera.png --out-dir results

test: setup ## Run the tests; ARGS goes to pytest
	$(BIN)/pytest $(ARGS)

lint: setup ## Run ruff and mypy
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

check-install: setup ## Run the main job from a wheel installed outside the checkout
	.ci/check-install $(BIN)/python

data: setup ## Download Barbara, Set12, BSD68 and CBSD68 into data/
	$(BIN)/python -m benchmarks.download

bench: $(addprefix bench-,$(BENCHMARKS)) ## Compare speed and quality with the peers

bench-all: bench-everything bench-kernels ## Time every command and public call

bench-%: $(PEERS)/installed
	@$(PEERS)/bin/python -m benchmarks.$* $(ARGS)

figures: $(addprefix figures-,$(FIGURES)) ## Redo the papers' experiments; ARGS=--quick is a short run

figures-%: setup
	@$(BIN)/python -m benchmarks.$* $(ARGS)

readme-figure: setup ## Draw the README's picture
	$(BIN)/dldenoise run sample_images/astronaut-noisy.png --sigma 25 \
		--reference sample_images/astronaut.png --out-dir results --figure docs/images/example.png

clean: ## Remove the environments and the results
	rm -rf $(VENV) $(PEERS) build dist results *.egg-info

# Benchmarks that run side by side would disturb each other's timings.
.NOTPARALLEL:
