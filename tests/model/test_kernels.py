"""Every matrix product against float32."""

from dataclasses import replace
from functools import partial

import pytest
import tiny
import torch

from wordfold.compare.folding import Folding
from wordfold.compare.service import Service
from wordfold.model import hardware, kernels
from wordfold.model.model import load_model
from wordfold.schema.options import ModelOptions

# oneDNN's bfloat16 needs a CPU that has it, so its packing is checked in float32 here.
ONEDNN_FLOAT32 = replace(kernels.ONEDNN, pack=partial(kernels.pack_onednn, dtype=torch.float32))
KERNELS = [kernels.plain("cpu", torch.bfloat16), kernels.plain("cpu", torch.float16)]
KERNELS += [k for k in (kernels.FBGEMM, kernels.ONEDNN, ONEDNN_FLOAT32) if hardware.probe(k) < 9]


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
def test_every_kernel_agrees_with_float32(kernel, tiny_folder, service):
    settings = {"max_new_tokens": 1}
    other = Service(Folding(load_model(ModelOptions(tiny_folder), kernel)), threaded=False)
    exact, rounded = (s.compare(tiny.STORY, settings).result() for s in (service, other))
    assert exact["groups"] == rounded["groups"]
    for lane in ("standard", "following"):
        expected = tiny.column(exact[lane]["steps"])
        assert tiny.column(rounded[lane]["steps"]) == pytest.approx(expected, abs=0.05)


def test_the_probe_rejects_a_kernel_that_is_wrong_or_missing():
    def missing(weight, bias):
        raise RuntimeError("not on this CPU")

    for pack in (missing, lambda weight, bias: lambda x: 2 * x @ weight.T):
        assert hardware.probe(replace(kernels.FBGEMM, pack=pack)) == float("inf")
