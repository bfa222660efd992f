"""Losses."""

import itertools

import numpy as np
from scipy import special, stats

from op_database import (
    FAILS,
    NO_GRADIENT,
    UNCHECKED,
    WIDE,
    WRONG_GRADIENT,
    Case,
    Refused,
    each,
    index,
    positive,
    real,
    unit,
    values,
)

X, Y = real(4, 3), real(4, 3, low=-1.8, high=1.7)
P, Q = unit(4, 3), unit(4, 3, grad=False)
SHARES = unit(4, 3, grad=False).then(lambda a: a / a.sum(-1, keepdims=True))
SIGNS = values([[1, -1, 1]] * 4, grad=False)
LABELS, WEIGHTS = values([0, 2, 1, 2], "int64"), positive(3, grad=False)
REDUCTIONS = each("mean", "sum", "none")


def reducing(function):
    def reference(*args, reduction="mean", **kwargs):
        found = function(*args, **kwargs)
        return found if reduction == "none" else getattr(np, reduction)(found)

    return reference


def bce(p, y, weight=1, pos_weight=1):
    return -weight * (pos_weight * y * np.log(p) + (1 - y) * np.log1p(-p))


def focal(logit, y, normalizer, alpha, gamma):
    p = special.expit(logit)
    positive_part = alpha * y * (1 - p) ** gamma * np.log(p)
    return -(positive_part + (1 - alpha) * (1 - y) * p**gamma * np.log1p(-p)) / normalizer


def nll(logs, labels, weight=None, ignore_index=-100, reduction="mean", axis=1, smoothing=0):
    logs = np.moveaxis(logs, axis, -1)
    count, weight = logs.shape[-1], np.ones(logs.shape[-1]) if weight is None else weight
    flat = labels.reshape(logs.shape[:-1])
    shares = (flat[..., None] == np.arange(count)) * (1 - smoothing) + smoothing / count
    weights = (flat != ignore_index) * (shares @ weight)
    found = -(shares * logs).sum(-1) * weights
    if reduction == "none":
        return found.reshape(labels.shape)
    return found.sum() / (weights.sum() or 1 if reduction == "mean" else 1)


def cross_entropy(x, *args, axis=-1, use_softmax=True, label_smoothing=0, **kwargs):
    logs = special.log_softmax(x, axis) if use_softmax else np.log(x)
    return nll(logs, *args, axis=axis, smoothing=label_smoothing, **kwargs)


@reducing
def soft_cross_entropy(x, shares, soft_label=True):
    return -(shares * special.log_softmax(x, -1)).sum(-1, keepdims=True)


def arcface(cosines, labels, first, second, third, scale):
    moved = np.cos(first * np.arccos(cosines) + second) - third
    return cross_entropy(scale * np.where(np.eye(3)[labels], moved, cosines), labels)


def dice(x, labels):
    chosen = np.eye(3)[labels[:, 0]]
    return np.mean(1 - 2 * (x * chosen).sum(1) / ((x + chosen).sum(1) + 1e-5))


def npair(anchor, positive, labels):
    alike = labels[:, None] == labels
    penalty = 0.002 / 4 * np.sum(anchor**2 + positive**2) / len(anchor)
    return soft_cross_entropy(anchor @ positive.T, alike / alike.sum(1)[:, None]) + penalty


def hsigmoid(x, labels, classes, weight, bias):
    found = []
    for row, node in zip(x, labels[:, 0] + classes, strict=True):
        found.append(0)
        for _ in range((classes - 1).bit_length()):
            node, turn = divmod(node, 2)
            logit = row @ weight[node - 1] + bias[node - 1, 0] if node else 0
            found[-1] += bce(special.expit(logit), turn)
    return np.c_[found]


def adaptive(x, labels, head, tails, cutoffs):
    top, tail = (special.log_softmax(x @ w, 1) for w in (head, tails[0][0] @ tails[0][1]))
    found = np.hstack([top[:, :-1], tail + top[:, -1:]])[np.arange(len(x)), labels]
    return found, -found.mean()


def ctc(logits, labels, frames, lengths, blank=0, reduction="mean"):
    """The sum over every path that spells the labels."""
    p, found = special.softmax(logits, -1), []
    for row, (label, count, length) in enumerate(zip(labels, frames, lengths, strict=True)):
        paths = [
            p[np.arange(count), row, path].prod()
            for path in itertools.product(range(p.shape[-1]), repeat=count)
            if [k for k, _ in itertools.groupby(path) if k != blank] == list(label[:length])
        ]
        found.append(-np.log(sum(paths)) if paths else 0.0)
    return np.mean(found / lengths) if reduction == "mean" else np.array(found)


@reducing
def transducer(logs, labels, frames, lengths, fastemit_lambda):
    def onwards(row, t, u):
        if t == frames[row]:
            return 0 if u == lengths[row] else -np.inf
        blank = logs[row, t, u, 0] + onwards(row, t + 1, u)
        if u == lengths[row]:
            return blank
        return np.logaddexp(blank, logs[row, t, u, labels[row, u]] + onwards(row, t, u + 1))

    return -np.array([onwards(row, 0, 0) for row in range(len(logs))])


@reducing
def cosine_embedding(x, y, labels, margin):
    cosine = (x * y).sum(1) / np.linalg.norm(x, axis=1) / np.linalg.norm(y, axis=1)
    return np.where(labels == 1, 1 - cosine, np.maximum(cosine - margin, 0))


@reducing
def multi_margin(x, labels, p, margin, weight):
    gaps = np.maximum(margin - x[np.arange(len(x)), labels, None] + x, 0) ** p
    return (gaps.sum(1) - margin**p) / x.shape[1] * weight[labels]


@reducing
def multi_label_margin(x, labels):
    def loss(row, wanted):
        wanted = list(itertools.takewhile(lambda k: k >= 0, wanted))
        return np.maximum(1 - row[wanted, None] + np.delete(row, wanted), 0).sum() / len(row)

    return np.array(list(map(loss, x, labels)))


@reducing
def triplet(anchor, near, far, margin, swap):
    def distance(a, b):
        return np.linalg.norm(a - b + 1e-6, axis=-1)

    gap = np.minimum(distance(anchor, far), distance(near, far) if swap else np.inf)
    return np.maximum(distance(anchor, near) - gap + margin, 0)


def stirling(y):
    return np.where(y > 1, y * np.log(y) - y + np.log(2 * np.pi * y) / 2, 0)


def whole(rows, dtype="int64"):
    return values(rows, dtype)


SPELLINGS = whole([[1, 2], [2, 2], [1, 0]], "int32")

CASES = [
    Case("F.square_error_cost", lambda x, y: (x - y) ** 2, X, Y, edges=True),
    Case("F.mse_loss", reducing(lambda x, y: (x - y) ** 2), X, Y, reduction=REDUCTIONS),
    Case("F.l1_loss", reducing(lambda x, y: abs(x - y)), X, Y, reduction=REDUCTIONS),
    Refused("F.mse_loss F.l1_loss F.soft_margin_loss", ValueError, X, Y, reduction="max"),
    Case("F.smooth_l1_loss", reducing(lambda x, y, delta, is_huber:
         special.huber(delta, x - y) / (1 if is_huber else delta)), X, Y, delta=1.5,
         is_huber=each(True, False), reduction=REDUCTIONS),
    Case("F.binary_cross_entropy", reducing(bce), P, Q, WEIGHTS, reduction=REDUCTIONS),
    Case("F.binary_cross_entropy", lambda p, y: np.float64(50), values([0, 1]),
         values([1, 1], grad=False), derivatives=0),
    Refused("F.binary_cross_entropy", ValueError, values([1.5]), values([1]), says="from 0 to 1"),
    Case("F.binary_cross_entropy_with_logits", reducing(lambda x, *args, **kwargs:
         bce(special.expit(x), *args, **kwargs)), X, Q, WEIGHTS, pos_weight=WEIGHTS,
         reduction=REDUCTIONS, loosen=2),
    Case("F.sigmoid_focal_loss", reducing(focal), X, SIGNS.then(lambda a: a > 0),
         positive(1, grad=False), 0.25, 2.0, reduction=REDUCTIONS),
    Case("F.log_loss", lambda p, y: -y * np.log(p + 1e-4) - (1 - y) * np.log(1 - p + 1e-4),
         unit(4, 1), unit(4, 1, grad=False)),
    Case("F.kl_div", reducing(lambda x, y: special.rel_entr(y, np.exp(x))), X,
         each(Q, values([[0, 1, 0]] * 4, grad=False)), reduction=REDUCTIONS),
    Case("F.kl_div", lambda x, y, *_: np.sum(np.exp(y) * (y - x)) / 4, X, Q, "batchmean", True),
    Case("F.poisson_nll_loss", reducing(lambda x, y, log_input, full: full * stirling(y) +
         (np.exp(x) - y * x if log_input else x - y * np.log(x + 1e-8))), positive(4, 3),
         positive(4, 3, grad=False), each(True, False), each(False, True), reduction="none"),
    Case("F.gaussian_nll_loss", reducing(lambda x, y, v, full: -stats.norm.logpdf(y, x, v**0.5)),
         X, Y, each(positive(4, 3), positive(4, 1)), True, reduction=REDUCTIONS,
         differs=NO_GRADIENT),
    Case("F.cross_entropy", cross_entropy, X, each(LABELS, index(3, 4, 1)), each(None, WEIGHTS),
         each(-100, 2), reduction=REDUCTIONS),
    Case("F.cross_entropy", cross_entropy, real(2, 3, 4), index(3, 2, 4), axis=1,
         reduction=REDUCTIONS),
    Case("F.cross_entropy", cross_entropy, P, LABELS, use_softmax=False),
    Case("F.cross_entropy", cross_entropy, X, LABELS, each(None, WEIGHTS), label_smoothing=0.25),
    Case("F.cross_entropy", cross_entropy, X, LABELS, None, 2, label_smoothing=0.25,
         differs="Paddle does not leave out ignored rows when it smooths labels."),
    Case("F.cross_entropy", cross_entropy, X, whole([-100] * 4)),
    Case("F.cross_entropy", cross_entropy, values([[0, -200]]), whole([1]),
         differs="Paddle clamps shifted logits at -64."),
    Case("F.cross_entropy", soft_cross_entropy, X, SHARES, soft_label=True, reduction=REDUCTIONS),
    Refused("F.cross_entropy F.nll_loss", IndexError, X, each(whole([3] * 4), whole([-1] * 4))),
    Refused("F.cross_entropy F.nll_loss", ValueError, X, whole([0, 1])),
    Case("F.softmax_with_cross_entropy", lambda x, y, **_: (cross_entropy(x, y, reduction="none"),
         special.softmax(x, 1)), X, index(3, 4, 1), return_softmax=True, differs=WRONG_GRADIENT),
    Case("F.nll_loss", nll, real(2, 3, 4), index(3, 2, 4), each(None, WEIGHTS), each(-100, 1),
         reduction=REDUCTIONS),
    Case("F.margin_cross_entropy", arcface, real(4, 3, low=-0.9, high=0.9), LABELS, 1.0, 0.5, 0.1,
         4.0, differs=FAILS),
    Case("F.dice_loss", dice, P, index(3, 4, 1), differs=FAILS),
    Case("F.npair_loss", npair, X, Y, LABELS),
    Case("F.hsigmoid_loss", hsigmoid, X, index(5, 4, 1), 5, real(4, 3), real(4, 1)),
    Case("F.adaptive_log_softmax_with_loss", adaptive, X, whole([0, 4, 2, 1]), real(3, 3),
         [[real(3, 2), real(2, 3)]], [2, 5], loosen=4),
    Case("F.ctc_loss", ctc, real(4, 3, 3), SPELLINGS, each(whole([4, 3, 2]), whole([2, 2, 1])),
         whole([2, 2, 1]), reduction=each("mean", "none")),
    Refused("F.ctc_loss", IndexError, real(4, 1, 3), whole([[10**9]], "int32"), whole([4]),
            whole([1]), differs="Paddle crashes."),
    Refused("F.ctc_loss", ValueError, real(4, 1, 3), whole([[1]], "int32"), whole([5]), whole([1]),
            says="input lengths", differs=UNCHECKED),
    Case("F.rnnt_loss", transducer, real(3, 3, 3, 3), SPELLINGS, whole([3, 2, 1], "int32"),
         whole([2, 1, 1], "int32"), fastemit_lambda=0.0, reduction=REDUCTIONS),
    Case("F.margin_ranking_loss", reducing(lambda x, y, s, m: np.maximum(m - s * (x - y), 0)), X, Y,
         SIGNS, 0.25, reduction=REDUCTIONS),
    Case("F.hinge_embedding_loss", reducing(lambda x, s: np.where(s > 0, x, np.maximum(1 - x, 0))),
         X, SIGNS, reduction=REDUCTIONS),
    Case("F.cosine_embedding_loss", cosine_embedding, X, Y, whole([1, -1, -1, 1]), 0.1,
         reduction=REDUCTIONS, loosen=2),
    Case("F.soft_margin_loss", reducing(lambda x, s: np.log1p(np.exp(-s * x))), X, SIGNS,
         reduction=REDUCTIONS),
    Case("F.multi_label_soft_margin_loss", reducing(lambda x, y, w:
         bce(special.expit(x), y, w).mean(1)), X, Q, WEIGHTS, reduction=REDUCTIONS),
    Case("F.multi_margin_loss", multi_margin, X, LABELS, each(1, 2), 1.5, WEIGHTS,
         reduction=REDUCTIONS),
    Case("F.multi_label_margin_loss", multi_label_margin, X,
         whole([[2, -1, 0], [0, 1, -1], [-1, 0, 0], [1, 2, 0]]), reduction=REDUCTIONS),
    Case("F.triplet_margin_loss F.triplet_margin_with_distance_loss", triplet, X, Y, real(4, 3),
         margin=1.5, swap=each(False, True), reduction=REDUCTIONS, dtypes=WIDE),
]  # fmt: skip
