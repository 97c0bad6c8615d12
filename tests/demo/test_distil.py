"""The distillation of a forecaster, against transformers and the product's own fold."""

import pytest
import tiny
import torch

from demo.lab.distil import __main__ as distil
from demo.lab.distil.branches import complete
from demo.lab.distil.folding import BatchFold
from demo.lab.distil.lessons import Lesson, Row
from demo.lab.distil.training import Batch
from wordfold.fold.cache import store
from wordfold.schema.settings import Settings

DOCUMENT = {"fold": "document", "document": tiny.STORY * 3, "compression": 4, "max_new_tokens": 6}


@pytest.fixture(scope="module")
def model(tiny_folder):
    return distil.load_on_device(str(tiny_folder))


def test_branches_of_unequal_texts_go_on_as_in_transformers(model, reference):
    texts, beginnings = [[5, 6, 7, 8, 9], [10, 11]], [[[12], [13, 14]], [[15, 16, 17]]]
    written = complete(model.network, texts, beginnings, 4, frozenset())
    for text, own, endings in zip(texts, beginnings, written, strict=True):
        for beginning, ending in zip(own, endings, strict=True):
            ids = torch.tensor([text + beginning + ending[:-1]])
            assert reference(ids).logits[0, -4:].argmax(-1).tolist() == ending


@pytest.fixture
def compared(model, service):
    """A comparison by the product, and the same as a batch of one lesson with its forecast."""
    result = service.compare("Who ran?", DOCUMENT).result()
    ids = service.folding.tokenize("Who ran?", Settings.parse(DOCUMENT).as_json()).prompt.ids
    covered = result["cache"]["covered"]
    answer = tiny.column(result["standard"]["steps"], "id")
    rows = [Row(id_, 0, 0, True) for id_ in ids[covered:-1]]
    rows += [Row(id_, 0, 1 / len(answer), True) for id_ in ids[-1:] + answer[:-1]]
    batch = Batch(model.network, [Lesson(ids[:covered], rows, sees_question=False)])
    return result, batch, batch.forecast(service.folding.forecaster.found("document"))


def test_a_lessons_kl_is_the_products(compared):
    result, batch, logs = compared
    folded = BatchFold(batch.whole, logs["stakes"], logs["weights"]).exact(torch.tensor([4]))
    assert float(batch.kl(folded)) == pytest.approx(result["agreement"]["kl"], rel=0.02)


def test_the_gates_gradient_moves_the_groups_so_that_the_kl_falls(compared):
    _, batch, logs = compared
    torch.manual_seed(0)
    stakes = logs["stakes"].clone().requires_grad_()
    optimizer = torch.optim.Adam([stakes], lr=0.2)
    compression = torch.tensor([4])
    kls = []
    for _ in range(30):
        fold = BatchFold(batch.whole, stakes, logs["weights"])
        kls.append(float(batch.kl(fold.exact(compression)).detach()))
        optimizer.zero_grad()
        batch.kl(fold.gated(compression)).backward()
        optimizer.step()
    assert sum(kls[-5:]) / 5 < 0.7 * kls[0]


@pytest.mark.slow
def test_it_writes_a_forecaster_that_the_product_uses(tiny_folder, tmp_path):
    texts = tmp_path / "texts.txt"
    texts.write_text("\n".join(f"{tiny.STORY[n:]} It was day {n}." for n in range(20)))
    files = f"--passages {texts} --prompts {texts}"
    distil.main(f"{tmp_path} {files} --model {tiny_folder} --documents 40 --minutes 0.03".split())
    path = tmp_path / "forecaster.safetensors"
    result = tiny.serve(tiny_folder, forecaster=str(path)).compare("Who ran?", DOCUMENT).result()
    assert result["compression"]["ratio"] >= 4 and store.read_card(path)["steps"] > 0
