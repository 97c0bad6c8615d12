"""What a request's lanes need read next. Lanes share a cache until their tokens differ."""

from collections.abc import Sequence

from wordfold.decoding.lane import Lane
from wordfold.decoding.place import Place
from wordfold.model.passes import Step


def steps_for(lanes: Sequence[Lane]) -> dict[Place, Step]:
    steps: dict[Place, Step] = {}
    for lane in lanes:
        if not (step := lane.next_step()):
            continue
        shared = steps.get(lane.place)
        if shared and shared.tokens[0] == step.tokens[0]:
            step = max(shared, step, key=lambda one: one.expected_tokens)
        elif shared or _is_behind_another(lane.place, lanes):
            lane.place = lane.place.forked()
            step = lane.place.step(step.tokens, step.chances)
        steps[lane.place] = step
    return steps


def _is_behind_another(here: Place, lanes: Sequence[Lane]) -> bool:
    """If so, reading here would write over what the other still needs."""
    places = (lane.place for lane in lanes if not lane.answer.stop)
    return any(place.cache is here.cache and place.length > here.length for place in places)
