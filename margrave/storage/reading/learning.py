"""Learning the encoding from the training rows of a survey, and applying it to all of its rows."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np
from scipy import sparse

from margrave.algorithms.moments import Moments
from margrave.algorithms.rows import Array, Arrays, Rows, unpack_rows
from margrave.errors import InputError
from margrave.models.encoding.cells import counted, listed, shown
from margrave.models.encoding.features import Column, Encoding
from margrave.models.encoding.labels import NO_LABEL, Labels
from margrave.models.encoding.limits import MAX_CATEGORIES
from margrave.models.encoding.notation import DATE, NUMBER, TEXT
from margrave.models.encoding.scaling import Scaling, steady
from margrave.storage.chunks import Part
from margrave.storage.reading.holdout import Holdout, held_rows, mark
from margrave.storage.reading.kinds import kind_of_counts
from margrave.storage.reading.survey import Block, Survey
from margrave.storage.reading.table import in_order, passed_over_notes

R = TypeVar("R")


class Learner:
    """Held-out rows and rows with no label have no part in anything that is learnt, but the list of classes."""

    def __init__(self, survey: Survey) -> None:
        self._survey, roles = survey, survey.roles
        self._left_out = dict(survey.left_out)
        self._remarks: list[str] = []
        self._blanks: list[str] = []
        self._rarities: list[str] = []
        self._learn_labels()
        moments, text_rows = self._measure()
        texts = {name: self._learn_text(name, rows) for name, rows in text_rows.items()}
        category_rows = [rows for name in roles.features if (rows := texts.get(name, (None, None))[1]) is not None]
        moments, first_index, width = self._learn_numbers(moments)
        scaling = Scaling.learn(moments, self.rows, width, survey.spec.scale)
        columns = [
            texts[name][0] if name in texts else Column(name, survey.kinds[name] or NUMBER)
            for name in roles.features
            if name not in self._left_out
        ]
        features = width + sum(map(len, category_rows))
        if not features:
            raise InputError(
                f"no column is left to learn from. {' '.join(self._omissions()) or roles.header.describe()}"
            )
        zeros_shifted = np.where(scaling.offset == 0, moments.nonzero + moments.missing, self.rows)
        self.row_cells = (zeros_shifted.sum() + self.rows * len(category_rows)) / self.rows
        """About how many features of a row are other than zero."""
        self.variance = _variance(moments, scaling, category_rows, self.rows, features)
        self.encoding = Encoding(
            labels=self._labels,
            numbers=width,
            scaling=scaling,
            columns=tuple(columns),
            header=roles.header,
            label=roles.label,
            dropped=(*roles.dropped, *filter(None, [roles.weight])),
            first_index=first_index,
            notation=survey.notation,
            sparse=bool(2 * self.row_cells < features),
        )
        self._codes = {
            f"text-{roles.features.index(column.name)}": np.array(
                [column.code(text) for text in survey.vocabularies[column.name].codes], np.int32
            )
            for column in self.encoding.texts
        }

    def parts(self) -> Iterator[tuple[Part, Part]]:
        """The encoded rows, block by block: those to train on, and those held out."""
        return self._each(self._encode)

    def notes(self) -> list[str]:
        """How the columns were read, and each that was left out or filled in."""
        encoding, roles = self.encoding, self._survey.roles
        kinds = Counter(column.kind for column in encoding.columns)
        sorts = ", ".join(f"{kinds[kind]:,} {kind}" for kind in (NUMBER, DATE, TEXT) if kinds[kind])
        classes = [f"{name} ({rows:,})" for name, rows in zip(self._labels.names, self._class_rows, strict=True)]
        notes = [
            f"Label {shown(roles.label)}, {len(self._class_rows)} classes: {listed(classes)}",
            counted(encoding.features, "feature")
            + (f" from {counted(kinds.total(), 'column')} ({sorts})" if sorts else ""),
        ]
        if unlabelled := sum(block.rows for block in self._survey.blocks) - int(self._class_rows.sum()):
            notes.append(f"Left out {counted(unlabelled, 'row')} with no label")
        notes += passed_over_notes(self._survey.passed_over) + self._omissions() + self._remarks
        counts = {"Blank cells as a category of their own": self._blanks, "Categories seen only once": self._rarities}
        return notes + [f"{opening}: {listed(found, 30)}" for opening, found in counts.items() if found]

    def _omissions(self) -> list[str]:
        reasons = dict.fromkeys(self._left_out.values())
        return [
            f"Left out, as {reason}: {listed((name for name in self._left_out if self._left_out[name] == reason), 30)}"
            for reason in reasons
        ]

    def _learn_labels(self) -> None:
        survey, roles = self._survey, self._survey.roles
        rows = np.zeros(len(survey.labels.codes), np.int64)
        for block in survey.blocks:
            rows[: len(block.label_rows)] += block.label_rows
        counts = dict(zip(survey.labels.codes, rows.tolist(), strict=True))
        self._labels = Labels.learn(counts, roles.label, roles.label_type, roles.told.get(roles.label) == TEXT)
        self._classes = np.array([self._labels.index(text) for text in counts], np.int32)
        self._class_rows = self._by_class(rows)
        self._held = held_rows(self._class_rows, survey.spec.held_share)
        self.held = int(self._held.sum())
        self.rows = int(self._class_rows.sum()) - self.held

    def _by_class(self, label_rows: Array) -> Array:
        classes = self._classes[: len(label_rows)] - NO_LABEL
        return np.bincount(classes, label_rows, len(self._labels.names) + 1)[1:].astype(np.int64)

    def _each(self, work: Callable[[Arrays, int, Array, Array, Array], R]) -> Iterator[R]:
        """Call ``work(arrays, first_id, labels, training, held)`` for each block; the last two are masks."""
        holdout = Holdout(self._class_rows, self._held, self._survey.spec.seed)

        def step(block: Block, first_id: int, marks: Array) -> R:
            arrays = self._survey.spill.get(block.number)
            labels = self._classes[arrays["label"]]
            held = mark(labels, marks)
            return work(arrays, first_id, labels, (labels != NO_LABEL) & ~held, held)

        blocks = self._survey.blocks
        starts = np.cumsum([0] + [block.rows for block in blocks[:-1]]).tolist()
        return in_order(
            partial(step, block, start, holdout.take(self._by_class(block.label_rows)))
            for block, start in zip(blocks, starts, strict=True)
        )

    def _measure(self) -> tuple[Moments, dict[str, Array]]:
        survey, features = self._survey, self._survey.roles.features
        keys = {name: f"text-{slot}" for slot, name in enumerate(features) if name in survey.vocabularies}
        text_rows = {name: np.zeros(len(survey.vocabularies[name].codes), np.int64) for name in keys}

        def measure(arrays: Arrays, _: int, labels: Array, training: Array, held: Array) -> tuple[Moments, Arrays]:
            texts = {name: np.bincount(arrays[key][training]) for name, key in keys.items() if key in arrays}
            return Moments.of(_take_rows(unpack_rows(arrays), training)), texts

        moments = Moments.empty(survey.indices if survey.roles.indexed else np.arange(len(features)))
        for own, texts in self._each(measure):
            moments.add(own)
            for name, rows in texts.items():
                text_rows[name][: len(rows)] += rows
        moments.add_zeros(self.rows)
        for rows in text_rows.values():
            rows[0] += self.rows - rows.sum()  # blocks from before the column's first value
        return moments, text_rows

    def _learn_text(self, name: str, code_rows: Array) -> tuple[Column, Array | None]:
        """The column, and the rows in each of its categories unless it is left out."""
        vocabulary, exact = self._survey.vocabularies[name], name in self._survey.roles.told
        column = Column(name, TEXT, exact=exact)
        if vocabulary.overflowed:
            if exact:
                raise InputError(f"the column {shown(name)} has more than the limit of {MAX_CATEGORIES:,} categories")
            self._left_out[name] = f"it has over {MAX_CATEGORIES:,} different texts"
            return column, None
        spellings = {text: rows for text, rows in zip(vocabulary.codes, code_rows.tolist(), strict=True) if rows}
        if name in self._survey.guessed and (kind := kind_of_counts(spellings)) in (NUMBER, DATE):
            raise InputError(
                f"the column {shown(name)} starts with words and goes on with {kind}s. "
                f"Mend the words, or add --text {shown(name)} or --drop {shown(name)}"
            )
        rows: Counter[str] = Counter()
        first: dict[str, str] = {}
        for text in sorted(spellings):
            rows[column.key(text)] += spellings[text]
            first.setdefault(column.key(text), text)
        present, filled = len(rows) - ("" in rows), self.rows - rows[""]
        if len(rows) == 1:
            self._left_out[name] = "it is constant" if present else "it is empty"
        elif not exact and (present == filled > 2 or present > max(20, filled / 2)):
            self._left_out[name] = "its text differs on most rows"
        if name in self._left_out:
            return column, None
        if other := next((text for text in sorted(spellings) if first[column.key(text)] != text), None):
            self._remarks.append(f"In {shown(name)}, {shown(first[column.key(other)])} and {shown(other)} count as one")
        if rows[""]:
            self._blanks.append(f"{name} ({rows['']:,})")
        if once := sum(count == 1 for key, count in rows.items() if key):
            self._rarities.append(f"{name} ({once:,})")
        keys = sorted(rows)
        return Column(name, TEXT, tuple(keys), exact), np.array([rows[key] for key in keys])

    def _learn_numbers(self, moments: Moments) -> tuple[Moments, int | None, int]:
        """The moments of the features, renumbered from 0; the LIBSVM index of the first; and how many there are."""
        survey, names = self._survey, self._survey.roles.features
        if survey.roles.indexed:
            moments = moments.select(moments.nonzero + moments.missing > 0)
            first = int(not (survey.indices[:1] == 0).any())
            moments.columns = moments.columns - first
            if filled := int(moments.missing.sum()):
                self._remarks.append(f"Filled in {counted(filled, 'missing value')} with the mean")
            end = int(survey.indices.max(initial=0)) + 1
            self._kept: slice | Array = slice(first, end)
            return moments, first, end - first
        is_number = np.array([name not in survey.vocabularies for name in names], bool)
        constant = is_number & (moments.low == moments.high)
        self._left_out |= {names[at]: "it is empty" for at in np.flatnonzero(is_number & (moments.count == 0))}
        if survey.spec.scale != "none":
            self._left_out |= {names[at]: "it is constant" for at in np.flatnonzero(constant)}
        elif constant.any():
            self._remarks.append(f"Constant: {listed((names[at] for at in np.flatnonzero(constant)), 30)}")
        kept = np.flatnonzero(is_number & np.array([name not in self._left_out for name in names], bool))
        if gaps := [f"{names[at]} ({int(moments.missing[at]):,})" for at in kept if moments.missing[at]]:
            self._remarks.append(f"Filled in missing cells with the column's mean: {listed(gaps, 30)}")
        self._kept = slice(None) if len(kept) == len(names) else kept
        moments = moments.select(kept)
        moments.columns = np.arange(len(kept))
        return moments, None, len(kept)

    def _encode(self, arrays: Arrays, first_id: int, labels: Array, training: Array, held: Array) -> tuple[Part, Part]:
        numbers = unpack_rows(arrays)
        numbers = numbers[:, self._kept] if sparse.issparse(numbers) else numbers.T[self._kept].T
        blank = np.zeros(len(labels), np.int32)
        rows = self.encoding.encode(numbers, [codes[arrays.get(key, blank)] for key, codes in self._codes.items()])
        weights = arrays.get("weight", np.ones(len(labels)))
        part = Part(rows, {"id": np.arange(first_id, first_id + len(labels)), "label": labels, "weight": weights})
        return part if training.all() else part[np.flatnonzero(training)], part[np.flatnonzero(held)]


def _take_rows(numbers: Rows, chosen: Array) -> Rows:
    if chosen.all():
        return numbers
    return numbers[chosen] if sparse.issparse(numbers) else numbers.T.take(np.flatnonzero(chosen), 1).T


def _variance(moments: Moments, scaling: Scaling, category_rows: list[Array], rows: int, features: int) -> float:
    """The variance of all encoded cells: the mean variance within a feature, and that of the features' means."""
    shares = np.concatenate([[], *category_rows]) / rows
    means = np.append((moments.mean - scaling.offset) / scaling.divisor, shares)
    within = (moments.squares / scaling.divisor / scaling.divisor).sum() / rows + (shares * (1 - shares)).sum()
    mean = means.sum() / features
    between = ((means - mean) ** 2).sum() + (features - len(means)) * mean**2
    return float(steady(np.array((within + between) / features)))
