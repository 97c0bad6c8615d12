"""What a grouping rule may ask about a prompt. Nothing is worked out until it is asked for."""

from functools import cached_property

from torch import Tensor

from wordfold.grouping import relations, spelling
from wordfold.grouping.pairs import Starts
from wordfold.merging.adapter import Adapter
from wordfold.model.model import Model
from wordfold.model.tokenizer import Prompt
from wordfold.schema.settings import Settings


def is_masked(settings: Settings) -> bool:
    return settings.rule != "relations"  # the original rule also looks ahead


class PromptEvidence:
    def __init__(
        self, model: Model, adapter: Adapter | None, prompt: Prompt, settings: Settings, span: range
    ) -> None:
        self._model, self._adapter, self._prompt = model, adapter, prompt
        self._span, self._threshold = slice(span.start, span.stop), settings.threshold
        self.masked = is_masked(settings)
        self.ids = prompt.ids[self._span]
        self.texts = [token.text for token in prompt.tokens[self._span]]
        self.start = span.start
        self.adapter_format = adapter.format if adapter else None

    @cached_property
    def attention(self) -> Tensor:
        """[tokens, tokens] of the whole prompt: the first layer's, averaged over heads."""
        states = self._model.network.first_states(self._prompt.ids)
        return relations.mean_attention(self._model.first_layer, states, self.masked)

    def shares(self) -> list[float]:
        return relations.neighbour_shares(self.attention)[self._span].tolist()

    def risks(self) -> list[float]:
        assert self._adapter
        shares = relations.neighbour_shares(self.attention) if self.adapter_format == 1 else None
        network, tokenizer = self._model.network, self._model.tokenizer
        log_risks = self._adapter.log_risks(self._prompt, network, tokenizer, shares).double()
        return (log_risks - log_risks.median()).exp().tolist()

    def related(self) -> list[bool]:
        return relations.related(self.attention, self._threshold).any(1)[self._span].tolist()

    def word_breaks(self) -> Starts:
        return spelling.word_breaks(self.ids, self._model.tokenizer)
