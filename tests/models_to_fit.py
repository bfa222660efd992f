"""A small network and its data, for the tests of `paddle.Model`."""

import copy

import numpy as np

import paddle

_random = np.random.RandomState(0)
X, Y = _random.randn(10, 4).astype("float32"), _random.randint(0, 3, (10, 1))


class Fields(paddle.io.Dataset):
    def __init__(self, *fields):
        self.fields = fields

    def __len__(self):
        return len(self.fields[0])

    def __getitem__(self, index):
        return tuple(field[index] for field in self.fields)


DATA = Fields(X, Y)


def linear():
    layer = paddle.nn.Linear(4, 3)
    layer.weight.set_value(np.linspace(-1, 1, 12, dtype="float32").reshape(4, 3))
    return layer


def prepared(
    metrics=None, *, network=None, loss=None, rate=0.1, optimizer=paddle.optimizer.SGD, **options
):
    model = paddle.Model(linear() if network is None else network)
    loss = loss or paddle.nn.CrossEntropyLoss()
    model.prepare(optimizer(rate, parameters=model.parameters()), loss, metrics, **options)
    return model


class Recorder(paddle.callbacks.Callback):
    """Keeps the name and the logs of every call."""

    def __init__(self):
        self.calls = []
        for name in dir(self):
            if name.startswith("on_"):
                setattr(self, name, lambda *given, name=name[3:]: self.note(name, given[-1]))

    def note(self, name, logs):
        self.calls.append((name, copy.copy(logs)))

    def logs(self, wanted):
        return [logs for name, logs in self.calls if name == wanted]

    def losses(self):
        return [logs["loss"][0] for logs in self.logs("train_batch_end")]
