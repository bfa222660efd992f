"""Optimizers, which update parameters from their gradients."""

from paddle._core.module_paths import also_under as _also_under
from paddle.optimizer import lr as lr
from paddle.optimizer._adam import Adam, Adamax, AdamW, Lamb, NAdam, RAdam
from paddle.optimizer._adaptive import Adadelta, Adagrad, RMSProp
from paddle.optimizer._descent import ASGD, SGD, Momentum, Rprop
from paddle.optimizer._lbfgs import LBFGS
from paddle.optimizer.optimizer import Optimizer

__all__ = [
    "ASGD",
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Lamb",
    "Momentum",
    "NAdam",
    "Optimizer",
    "RAdam",
    "RMSProp",
    "Rprop",
]

_also_under(__name__, "adadelta adagrad adam adamax adamw lamb lbfgs momentum rmsprop sgd")
