"""A class against a running server, of whom every third leaves midway.

    python -m wordfold.demo.lab.load http://127.0.0.1:7860

Each visitor who stays must get what the same request gives alone afterwards.
"""

import argparse
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx

from wordfold.schema.result import ComparisonResult

_TOPICS = ("rivers", "bread", "the moon", "trains", "bees", "music", "winter", "glass", "maps")
_ROUNDING_BITS = 0.1


def _request(number: int, steps: int) -> dict[str, Any]:
    prompt = f"Tell visitor {number} a long story about {_TOPICS[number % len(_TOPICS)]}, please."
    return {"prompt": prompt, "settings": {"max_new_tokens": steps}}


def _agree(crowded: ComparisonResult, alone: ComparisonResult) -> bool:
    """Equal, except that rounding may decide a near tie, after which two answers part."""
    for lane in ("standard", "grouped"):
        for one, other in zip(crowded[lane]["steps"], alone[lane]["steps"], strict=False):
            if abs(one["entropy"] - other["entropy"]) > _ROUNDING_BITS:
                return False
            if one["id"] != other["id"]:
                best, second = (option["probability"] for option in other["top"][:2])
                if second < 0.9 * best:
                    return False
                break
    return crowded["prompt"] == alone["prompt"] and crowded["groups"] == alone["groups"]


def run_class(url: str, visitors: int = 30, steps: int = 24, stay_s: float = 3) -> dict[str, Any]:
    with httpx.Client(base_url=url, trust_env=False, timeout=600) as client:

        def visit(number: int) -> ComparisonResult | None:
            if number % 3 < 2:
                return (
                    client.post("compare", json=_request(number, steps)).raise_for_status().json()
                )
            try:
                client.post("compare", json=_request(number, 1000), timeout=stay_s)
            except httpx.TimeoutException:
                return None
            return None

        start = time.perf_counter()
        with ThreadPoolExecutor(visitors) as pool:
            stayed = {n: r for n, r in enumerate(pool.map(visit, range(visitors))) if r}
        seconds = time.perf_counter() - start
        time.sleep(1)
        status = client.get("page/status").json()
        # One step fewer makes it a new request, so that nothing is reused.
        correct = sum(
            _agree(result, client.post("compare", json=_request(number, steps - 1)).json())
            for number, result in stayed.items()
        )
    left_behind = status["running"] + status["waiting"]
    return {"stayed": len(stayed), "correct": correct, "left_behind": left_behind, "s": seconds}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="of your own Wordfold server")
    outcome = run_class(parser.parse_args().url)
    print(json.dumps(outcome))
    sys.exit(outcome["correct"] != outcome["stayed"] or outcome["left_behind"] > 0)
