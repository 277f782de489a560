"""Precision and recall of the text test for folding: `python -m benchmarks.folding PAIRS.jsonl`.

Each line of the file has `a`, `b`, `same` and `pr`. Pairs share texts, so the data is split by `pr`.
"""

import json
import sys
from pathlib import Path

from lanes.findings.fold import STEM, THRESHOLD, similarity

STEMS = (3, 4, 5, 6)


def quality(decisions):
    hits = sum(folded and same for folded, same in decisions)
    return hits / max(sum(folded for folded, _ in decisions), 1), hits / sum(same for _, same in decisions)


def decide(pairs, stem, threshold):
    return [(pair["scores"][stem] >= threshold, pair["same"]) for pair in pairs]


def tuned(pairs):
    """The stem length and threshold with the widest margin over both aims: precision 0.95, recall 0.70."""

    def margin(setting):
        precision, recall = quality(decide(pairs, *setting))
        return min((precision - 0.95) / 0.05, (recall - 0.70) / 0.30)

    return max(((stem, step / 200) for stem in STEMS for step in range(50, 110)), key=margin)


def main(path):
    pairs = [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]
    for pair in pairs:
        pair["scores"] = {stem: similarity(pair["a"], pair["b"], stem) for stem in STEMS}
    held_out = []
    for request in sorted({pair["pr"] for pair in pairs}):
        setting = tuned([pair for pair in pairs if pair["pr"] != request])
        held_out += decide([pair for pair in pairs if pair["pr"] == request], *setting)
    print(f"{len(pairs)} pairs; tuned on all: {tuned(pairs)}; shipped: {STEM, THRESHOLD}")
    for name, decisions in (("held out", held_out), ("shipped, on all", decide(pairs, STEM, THRESHOLD))):
        print("{}: precision {:.3f}, recall {:.3f}".format(name, *quality(decisions)))


if __name__ == "__main__":
    main(sys.argv[1])
