"""`paddle.Model` on two ranks does what one process does with batches twice as large."""

import os

import numpy as np

import paddle
from models_to_fit import DATA, Fields, X, Y, linear, prepared

RANK = paddle.distributed.get_rank()
network, alone = linear(), linear()
network.bias.set_value(network.bias + RANK)
model = prepared(paddle.metric.Accuracy(), network=network)
stopping = paddle.callbacks.EarlyStopping(patience=5)
model.fit(DATA, DATA, 2, shuffle=False, save_dir=f"saved {RANK}", callbacks=stopping)
assert os.path.exists(f"saved {RANK}") == (RANK == 0)

optimizer = paddle.optimizer.SGD(0.1, alone.parameters())
for x, y in paddle.io.DataLoader(DATA, batch_size=4):
    paddle.nn.functional.cross_entropy(alone(x), y).backward()
    optimizer.step()
    optimizer.clear_grad()
expected = alone(paddle.to_tensor(X[:7])).numpy()

# The eighth sample only pads the second rank's share.
odd = Fields(X[:7], Y[:7])
np.testing.assert_allclose(model.predict(odd, 3, stack_outputs=True)[0], expected, atol=1e-5)
assert model.evaluate(odd, 3)["acc"] == np.mean(expected.argmax(1) == Y[:7, 0])
print("checked")
