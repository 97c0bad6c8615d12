from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import adapters
import pytest
import tiny
from huggingface_hub import constants
from hypothesis import HealthCheck, settings

from demo.cli import main
from wordfold.compare.service import Service
from wordfold.engine import runner
from wordfold.fold.cache import source
from wordfold.schema import limits
from wordfold.schema.options import ModelOptions
from wordfold.schema.registry import CACHE_RULES, DECODERS, RULES

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if "server" in item.fixturenames:
            item.add_marker(pytest.mark.download)


@pytest.fixture(scope="session", autouse=True)
def own_forecasters(tmp_path_factory):
    """Those that tests fit are kept apart from the user's, and take few prompts."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path_factory.mktemp("assets")))
        patch.setattr(source, "limits", SimpleNamespace(**vars(limits)))
        source.limits.FIRST_CALIBRATION_TOKENS = 400
        yield


@pytest.fixture(scope="session")
def reference():
    return tiny.make_model("qwen3", head_dim=16)


@pytest.fixture(scope="session")
def tiny_folder(reference, tmp_path_factory):
    return tiny.save(reference, tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def tiny_folding(tiny_folder):
    return tiny.serve(tiny_folder).folding


@pytest.fixture
def service(tiny_folding):
    return Service(tiny_folding, threaded=False)


@contextmanager
def serving(*models):
    from demo.server.launch import launch
    from demo.server.pool import ModelPool  # Gradio takes seconds to import

    pool = ModelPool([ModelOptions(m, device="cpu") for m in models], lambda _: None)
    page, url = launch(pool, "127.0.0.1", None)
    try:
        pool.load()
        yield pool, url
    finally:
        page.close(verbose=False)


@pytest.fixture(scope="session")
def server():
    """The real server on the small model: its pool and its address."""
    with serving(tiny.SMALL) as started:
        yield started


@pytest.fixture
def tiny_server(tiny_folder):
    """Starts the real server on some models, or the tiny one, and gives its address."""
    with ExitStack() as stack:
        yield lambda *models: stack.enter_context(serving(*models or [tiny_folder]))[1]


@pytest.fixture
def small(server):
    """SmolLM2-135M on the tuned path, with its shipped adapter."""
    return Service(server[0].first.service.folding, threaded=False)


@pytest.fixture
def batches(monkeypatch):
    """The number of caches in each pass of steps that the engine takes."""
    sizes, decode_steps = [], runner.decode_steps
    monkeypatch.setattr(
        runner, "decode_steps", lambda s, *a: sizes.append(len(s)) or decode_steps(s, *a)
    )
    return sizes


@pytest.fixture
def rows_read(monkeypatch):
    """The rows of each prefill chunk that the engine runs."""
    sizes, prefill_chunk = [], runner.prefill_chunk
    monkeypatch.setattr(
        runner, "prefill_chunk", lambda c, *a: sizes.append(len(c.given)) or prefill_chunk(c, *a)
    )
    return sizes


@pytest.fixture
def own_methods(monkeypatch):
    """What the test registers is forgotten after it."""
    for registry in (RULES, CACHE_RULES, DECODERS):
        monkeypatch.setattr(registry, "_methods", {name: registry[name] for name in registry})


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def tiny_adapter(tiny_folding, tmp_path_factory):
    return adapters.save_random(tiny_folding.model, tmp_path_factory.mktemp("adapter") / "random")


@pytest.fixture
def adapted(tiny_folder, tiny_adapter):
    """The tiny model with a format 2 adapter."""
    return tiny.serve(tiny_folder, adapter=tiny_adapter)
