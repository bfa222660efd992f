"""The metrics, against scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics

import paddle
from paddle import metric

RANDOM = np.random.default_rng(0)
SCORES, LABELS = RANDOM.random((60, 4)), RANDOM.integers(0, 4, 60)
CHANCES = RANDOM.integers(0, 100, 60) / 100 + 0.001
TRUTH = (RANDOM.random(60) < CHANCES).astype(np.int64)


@pytest.mark.parametrize("labels", [LABELS, LABELS[:, None], np.eye(4)[LABELS]])
def test_accuracy(labels):
    expected = [metrics.top_k_accuracy_score(LABELS, SCORES, k=k) for k in (1, 2)]
    accuracy = metric.Accuracy((1, 2))
    for rows in (slice(25), slice(25, None)):
        accuracy.update(accuracy.compute(*map(paddle.to_tensor, (SCORES[rows], labels[rows]))))
    assert accuracy.accumulate() == pytest.approx(expected)
    assert accuracy.name() == ["acc_top1", "acc_top2"]
    at_once = metric.accuracy(*map(paddle.to_tensor, (SCORES, labels)), k=2)
    assert at_once.item() == pytest.approx(expected[1])


@pytest.mark.parametrize(
    ("ours", "predictions", "expected"),
    [
        (metric.Precision(), CHANCES, metrics.precision_score(TRUTH, CHANCES > 0.5)),
        (metric.Recall(), CHANCES, metrics.recall_score(TRUTH, CHANCES > 0.5)),
        (metric.Auc(), np.c_[1 - CHANCES, CHANCES], metrics.roc_auc_score(TRUTH, CHANCES)),
        (
            metric.Auc("PR"),
            np.c_[1 - CHANCES, CHANCES],
            metrics.average_precision_score(TRUTH, CHANCES),
        ),
    ],
)
def test_binary_metric(ours, predictions, expected):
    ours.update(predictions[:25], TRUTH[:25])
    ours.update(paddle.to_tensor(predictions[25:]), paddle.to_tensor(TRUTH[25:, None]))
    assert ours.accumulate() == pytest.approx(expected)
    ours.reset()
    assert ours.accumulate() == 0
