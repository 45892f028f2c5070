#!/bin/sh
# Run by the Dockerfile, which sets both variables. PyPI's own build of torch is the CUDA one.
set -eu
if [ "$DEVICE" = cpu ]; then
    pip install -c requirements.lock --no-deps --no-index --find-links "$TORCH_CPU_LINKS" torch
fi
pip install -c requirements.lock -r train.txt
