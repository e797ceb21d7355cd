#!/usr/bin/env bash
# Installs the last commit as a user would, from a wheel and from a git URL, outside the checkout.
# Then runs the runtime's tests on JetPack 6's Python, NumPy and OpenCV, and the bundle on aarch64.
# It needs micromamba, and qemu-aarch64-static with Debian's libc6-arm64-cross.
set -euo pipefail
checkout=$(git rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1

micromamba create --yes --quiet --prefix ./x86 --channel conda-forge python=3.10 pip
x86/bin/python -m venv from-git
from-git/bin/pip install "git+file://$checkout"
git clone --quiet "$checkout" clone
from-git/bin/pip wheel --no-deps ./clone
x86/bin/python -m venv from-wheel
from-wheel/bin/pip install sign_guard-*.whl 'numpy<2' 'opencv-python-headless==4.5.4.*'

for environment in from-git from-wheel; do
  test -z "$(find "$environment" -maxdepth 4 -name torch)"
  "$environment/bin/sign-guard" demo --out "$environment/demo"
  "$environment/bin/sign-guard" run "$environment/demo/drive.mp4" | grep -c trusted
done

micromamba create --yes --quiet --prefix ./arm --channel conda-forge --platform linux-aarch64 \
  --no-pyc python=3.10
from-git/bin/pip install --target arm-packages --only-binary :all: --no-compile \
  --platform manylinux_2_28_aarch64 --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64 \
  sign_guard-*.whl 'numpy<2' 'opencv-python-headless==4.5.4.*'
from-wheel/bin/python clone/scripts/compare_on_arm.py "${SIGN_GUARD_DATA:-}" \
  env PYTHONPATH=arm-packages qemu-aarch64-static -L /usr/aarch64-linux-gnu arm/bin/python3.10

from-wheel/bin/pip install pytest pytest-xdist hypothesis
from-wheel/bin/pip install --no-deps --target from-wheel/tensorrt/10.3 tensorrt-cu12-bindings==10.3.0
# Without the source beside them, they test what was installed.
mv clone/{tests,ros2_ws,launch,viewers,pyproject.toml} .
from-wheel/bin/python -m pytest -q --numprocesses auto --maxprocesses 4 --dist loadgroup \
  --import-mode=importlib tests/tsr_perception tests/trt_engines/test_bindings.py tests/test_stored.py
