"""The stages that may come before any SVM method's fit."""

from margrave.coordinator.run import Program


def prepared(fit: Program) -> Program:
    return fit
