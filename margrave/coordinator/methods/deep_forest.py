"""PDF-SNRSCA, the parallel deep forest of Mao and Liu (2024)."""

from dataclasses import dataclass, field
from itertools import cycle, islice

import numpy as np

from margrave.algorithms.forest.bagging import COMPLETELY_RANDOM, RANDOM, Kind
from margrave.coordinator.methods.params.deep_forest import DeepForestParams
from margrave.coordinator.run import Run
from margrave.coordinator.schedule import Span
from margrave.coordinator.stages.forest import columns
from margrave.coordinator.stages.forest.binning import MEGABYTE, Tables, bin_rows
from margrave.coordinator.stages.forest.layers import Grown, Recipe, Score, grow, least_bytes, pass_on
from margrave.errors import InputError
from margrave.models.deep_forest import DeepForest
from margrave.storage.values import Dataset, Facts, Ref
from margrave.workers.forest.layers import filter_inputs, trees_of
from margrave.workers.forest.tables import bins_of

PUBLISHED_KINDS = (RANDOM, COMPLETELY_RANDOM)
KINDS = tuple(
    Kind(power, at_random, enough=1024) for power, at_random in ((0.7, True), (0.5, False), (0.6, False), (0.5, True))
)
KEEP, GO_ON = 0.005, 0.1
"""The shares by which a layer must lower the loss to be kept, and to be followed by another."""
MOST_LOST = 0.02
"""The share of the inputs' importance that the default lets FFM-II drop."""
ROUGH_TREES, ROUGH_ROWS = 8, 5000


@dataclass
class _Stack:
    """What has been built so far."""

    tables: Tables
    inputs: Ref
    """The columns that the next layer takes, beside the class vectors of all layers before it."""
    room: float
    """The bytes that the model may still take."""
    scan: list[Grown] = field(default_factory=list)
    layers: list[Grown] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    lightest: float = 0.0
    """The default's least weight of a leaf."""

    def add(self, run: Run, grown: Grown) -> Score:
        """Make these forests' class vectors columns of the tables."""
        self.tables, score = pass_on(run, self.tables, grown, None if self.scan or self.scores else self.inputs)
        self.room -= grown.bytes
        # A row's vector carries its neighbours' labels. The more of those is noise, the more a small leaf would
        # learn them back, and flatter the out-of-bag score.
        noise = min(score.loss / score.blind, 1) if score.blind > 0 else 1
        self.lightest = self.tables.rows[0] ** 0.5 * noise**4
        return score


def program(run: Run, data: Dataset, params: DeepForestParams) -> tuple[DeepForest, Facts]:
    """Bin the rows, select and scan their columns, and add layers of forests while they improve."""
    choices: list[str] = []
    bins, tables = bin_rows(run.scope("bins"), data, params, choices)
    room = params.model_size * MEGABYTE - bins.facts["bytes"]
    if (lacking := 2 * least_bytes(tables, params.forests, params.forest_trees) - room) > 0:
        needed = params.model_size + lacking / MEGABYTE + 0.01
        raise InputError(f"model_size must be at least {needed:.2f} MB for this table and this many trees")
    stack = _Stack(tables, run.keep("columns", {"columns": np.arange(tables.width)}), room)

    count = tables.width
    with run.timed(0.1):
        if chosen := columns.select(run.scope("fs-nrs"), tables, bins["bins"], params, choices):
            stack.inputs, count = chosen["inputs"], chosen.facts["kept"]
    with run.timed(0.3) as timed:
        _scan(run.scope("s-rsee"), stack, count, params, choices, timed)
    with run.timed() as timed:
        choices.append(_cascade(run, stack, bins["bins"], data.features, params, timed))
    if not stack.layers:
        recipe = Recipe(RANDOM, stack.inputs, stack.tables.width)
        trees = min(ROUGH_TREES, params.forest_trees)
        stack.layers.append(grow(run.scope("rough"), stack.tables, [recipe], trees, stack.room, most_rows=ROUGH_ROWS))
    run.discard(stack.tables.parts)

    grown = stack.scan + stack.layers
    layers = [[[trees_of(run.load(part["trees"])) for part in forest] for forest in own.forests] for own in grown]
    facts = {
        "layers": len(stack.layers),
        "trees": sum(own.trees for own in grown),
        "model_bytes": bins.facts["bytes"] + sum(own.bytes for own in grown),
        "layer_scores": [score.accuracy for score in stack.scores],
        "score": stack.scores[len(stack.layers) - 1].accuracy if stack.scores else None,
        "choices": choices,
    }
    return DeepForest(data.features, data.classes, bins_of(run.load(bins["bins"])), layers), facts


def _scan(run: Run, stack: _Stack, count: int, params: DeepForestParams, choices: list[str], timed: Span) -> None:
    if not (plan := columns.plan(run, stack.tables, stack.inputs, count, params, choices)):
        return
    (recipes, inputs), trees = plan, -(-params.forest_trees // 2)
    if least_bytes(stack.tables, len(recipes), trees) > stack.room / 3:
        choices.append("S-RSEE is left out: the model size has no room for it.")
        return
    grown = grow(run, stack.tables, recipes, trees, stack.room / 3)
    if not timed.cut:
        stack.add(run, grown)
        stack.inputs, stack.scan = inputs, [grown]


def _cascade(run: Run, stack: _Stack, bins: Ref, features: int, params: DeepForestParams, timed: Span) -> str:
    """Add layers to the stack. Returns why it stopped."""
    since, trees, published = stack.tables.width, params.forest_trees, params.as_published
    kinds = list(islice(cycle(PUBLISHED_KINDS if published else KINDS), params.forests))
    least = least_bytes(stack.tables, len(kinds), trees)
    for number in range(1, params.max_layers + 1):
        step, last = run.scope("layer", number), number == params.max_layers
        room = stack.room if last else max(stack.room / 2, least)
        recipes = [
            Recipe(kind._replace(lightest=0 if published else stack.lightest), stack.inputs, since) for kind in kinds
        ]
        timed.leg = _done(number - 1), 0.1 * _done(number - 1) + 0.9 * _done(number)
        grown = grow(step, stack.tables, recipes, trees, room, number)
        if number == 1 and grown.trees >= min(ROUGH_TREES, trees):
            stack.layers.append(grown)  # it serves even if there is no time to score it
        if timed.cut:
            break
        stack.scores.append(score := stack.add(step, grown))

        if number > 1:
            before = stack.scores[-2]
            gain = 1 - score.loss / before.loss if before.loss else 0
            if score.accuracy <= before.accuracy if published else gain < KEEP:
                run.discard(grown.parts)
                return f"Layer {number} was no better than layer {number - 1}, and is left out."
            stack.layers.append(grown)
            if not published and gain < GO_ON:
                return f"Layer {number} lowered the out-of-bag loss by only {gain:.1%}, so it is the last."
        if last or stack.room < least:
            return f"Layer {number} is the last that {'--max-layers' if last else '--model-size'} allows."
        timed.progress(_done(number))

        if (switch := params.switch("ffm_ii")) != "off":
            call = {
                "weights": [part["importances"] for part in grown.parts],
                "accuracies": [part.facts["accuracy"] for part in grown.parts],
                "most_lost": 1.0 if switch == "on" else MOST_LOST,
            }
            shared = {"inputs": stack.inputs, "bins": bins, "features": features, "layer": number}
            [filtered] = step.map("ffm-ii", filter_inputs, [call], **shared)
            step.note("ffm-ii", **filtered.facts)
            stack.inputs = filtered["inputs"]
    return "The time limit ended the cascade."


def _done(layers: int) -> float:
    """Most cascades grow about three layers."""
    return layers / max(layers + 1, 3)
