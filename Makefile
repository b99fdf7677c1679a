# bpy 4.2 to 5.0 need Python 3.11; later ones need 3.13: make test BPY=5.2 PYTHON=python3.13
BPY ?= 4.5
PYTHON ?= $(shell command -v python3.11 || echo python3)
VENV = .venv/bpy-$(BPY)
LINT = .venv/lint
PEERS = .venv/peers
TRAINING = .venv/training
HELD_OUT = 80_ 49_ kaykit kenney khronos

.PHONY: setup demo test zip lint installs bench weights

setup: $(VENV)/.ready

$(VENV)/.ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet "$(if $(filter newest,$(BPY)),bpy,bpy==$(BPY).*)" --editable ".[plot,test]"
	sh .ci/system-libraries $(VENV)/bin/python
	touch $@

$(LINT)/.ready:
	$(PYTHON) -m venv $(LINT)
	$(LINT)/bin/pip install --quiet ruff mypy numpy==1.26.* fake-bpy-module-4-2
	touch $@

$(PEERS)/.ready:
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet ikpy mink scipy seqikpy --editable .
	touch $@

demo: setup
	$(VENV)/bin/python examples/demo.py build/demo.blend

test: setup
	$(VENV)/bin/python -m pytest -q $(ARGS)

zip: setup
	$(VENV)/bin/python .ci/build_zip.py dist

installs:
	sh .ci/installs $(PYTHON)

lint: $(LINT)/.ready
	$(LINT)/bin/ruff check .
	$(LINT)/bin/ruff format --check .
	mkdir -p .mypy && ln -sfn .. .mypy/bonesetter
	$(LINT)/bin/mypy

# Takes about a quarter of an hour, most of it in the peers. Leave the machine alone meanwhile.
bench: export OPENBLAS_NUM_THREADS = 1
bench: setup $(PEERS)/.ready
	$(VENV)/bin/python benchmarks/speed/in_blender.py
	$(VENV)/bin/python benchmarks/speed/batches.py
	$(VENV)/bin/python benchmarks/speed/stabilize.py
	$(VENV)/bin/python benchmarks/speed/redraw.py
	$(VENV)/bin/python benchmarks/speed/retargeting.py
	$(VENV)/bin/python benchmarks/speed/reduction.py
	$(PEERS)/bin/python benchmarks/speed/arm.py
	$(PEERS)/bin/python benchmarks/speed/fly.py

# About two hours on one core. CAPTURE and CLIPS are folders of BVH files: see docs/training.md.
weights: export OPENBLAS_NUM_THREADS = 1
weights: export OMP_NUM_THREADS = 1
weights:
	$(PYTHON) -m venv $(TRAINING)
	$(TRAINING)/bin/pip install --quiet --editable ".[training]"
	$(TRAINING)/bin/python training/pose_prior.py "$(CAPTURE)" --leave-out $(HELD_OUT)
	$(TRAINING)/bin/python training/finder.py "$(CAPTURE)" --clips "$(CLIPS)" --leave-out $(HELD_OUT)
	$(TRAINING)/bin/python training/prior.py "$(CAPTURE)"
	$(TRAINING)/bin/python training/choice.py "$(CAPTURE)" --clips "$(CLIPS)" --leave-out $(HELD_OUT)
