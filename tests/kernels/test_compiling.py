"""The compiled loops run whatever numba is told to compile for, and whatever its cache holds."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from wordfold.kernels import linear

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
EVERY_FLOAT16 = """
import torch
from wordfold.kernels.linear import PANELS
numbers = torch.arange(-2**15, 2**15).to(torch.int16).view(torch.float16)
weight = numbers[numbers.isfinite()].view(-1, 8)
assert torch.equal(PANELS.pack(weight, None)(torch.eye(8)), weight.float().T)
"""
A_LOOP = """
import numpy as np
from wordfold.kernels.compiled.rows import gated
both = np.linspace(-3, 3, 40, dtype=np.float32)
gate, up = both[:20], both[20:]
assert np.allclose(gated(both[None])[0], up * gate / (1 + np.exp(-gate)), atol=1e-5)
print("cached" if gated.stats.cache_hits else "compiled")
"""


def run(script, cache, **settings):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)} | settings
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.skipif(not linear.has_panels(), reason="it is for x86 and Linux")
@pytest.mark.parametrize(
    "settings",
    [{"NUMBA_CPU_NAME": "generic"}, {"NUMBA_CPU_FEATURES": "-f16c"}, {"NUMBA_ENABLE_AVX": "0"}],
    ids=str,
)
def test_a_plainer_cpu_reads_every_float16_exactly(settings, tmp_path):
    run(EVERY_FLOAT16, tmp_path, **settings)


def test_a_damaged_cache_is_compiled_anew_and_then_kept(tmp_path):
    assert run(A_LOOP, tmp_path) == "compiled"
    damages = {
        "rows.rms_norm*.nbi": lambda data: b"",
        "rows.rotated*.nbc": lambda data: b"",
        "rows.describe*.nbi": lambda data: data[: len(data) // 2],
        "rows.gated*.nbc": lambda data: data[:1000] + bytes(2000) + data[3000:],  # still a pickle
    }
    for pattern, damage in damages.items():
        [path] = tmp_path.rglob(pattern)
        path.write_bytes(damage(path.read_bytes()))
    assert run(A_LOOP, tmp_path) == "compiled"
    assert run(A_LOOP, tmp_path) == "cached"
