"""Tasks that apply a finished model."""

from collections.abc import Sequence

from margrave.algorithms.metrics import Scorecard
from margrave.algorithms.rows import Arrays, unpack_rows
from margrave.storage.model_file import unpack_model
from margrave.storage.values import Output


def predict_chunk(chunk: Arrays, model: Arrays) -> Output:
    """The model's answer for each row, beside the true class if the chunk has it."""
    answer = unpack_model(model).answer(unpack_rows(chunk))
    truth = {"label": chunk["label"]} if "label" in chunk else {}
    return Output({"answer": answer | truth}, {"rows": len(answer["class"])})


def score_answers(answers: Sequence[Arrays], known: int, names: list[str]) -> Output:
    card = Scorecard(known)
    for answer in answers:
        card.add(answer["label"], answer)
    return Output(facts=card.report(names))
