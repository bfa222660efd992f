"""Sequence and pipeline parallelism take the steps of one process."""

import numpy as np
import pytest

import paddle
import paddle.distributed as dist
import paddle.nn.functional as F
from paddle import nn
from paddle.distributed import fleet
from paddle.distributed.fleet.meta_optimizers import (
    DygraphShardingOptimizer,
    HybridParallelOptimizer,
)
from paddle.distributed.fleet.meta_parallel import LayerDesc, PipelineLayer, SharedLayerDesc
from paddle.distributed.fleet.utils import mix_precision_utils, sequence_parallel_utils as spread

dist.init_parallel_env()
RANK, SIZE = dist.get_rank(), dist.get_world_size()
WORDS, WIDTH = 12, 8


def laid_out(steps=1, size=1, **degrees):
    strategy = fleet.DistributedStrategy()
    strategy.hybrid_configs = {f"{kind}_degree": x for kind, x in degrees.items()}
    strategy.pipeline_configs = {"accumulate_steps": steps, "micro_batch_size": size}
    fleet.init(is_collective=True, strategy=strategy)
    return fleet.get_hybrid_communicate_group()


def optimizer_for(model):
    clip = nn.ClipGradByGlobalNorm(0.2)
    return paddle.optimizer.Momentum(0.5, parameters=model.parameters(), grad_clip=clip)


def own_part(array, parameter):
    if not parameter.is_distributed:
        return array
    group = fleet.get_hybrid_communicate_group().get_model_parallel_group()
    return np.split(array, group.nranks, parameter.split_axis)[group.rank]


def close(found, wanted):
    np.testing.assert_allclose(found, wanted, 1e-4, 2e-5)


class Block(nn.Layer):
    """It takes and gives a mask too, which has no gradient."""

    def __init__(self, is_spread=False):
        super().__init__()
        self.norm, self.is_spread = nn.LayerNorm(WIDTH), is_spread
        if is_spread:
            self.up = spread.ColumnSequenceParallelLinear(WIDTH, 16, None, True, False)
            self.down = spread.RowSequenceParallelLinear(16, WIDTH, input_is_parallel=True)
            for parameter in self.norm.parameters():
                spread.mark_as_sequence_parallel_parameter(parameter)
        else:
            self.up, self.down = nn.Linear(WIDTH, 16), nn.Linear(16, WIDTH)

    def forward(self, inputs):
        x, mask, nothing = inputs
        x = x.transpose([1, 0, 2])
        x = spread.ScatterOp.apply(x) if self.is_spread else x
        # The running sum mixes the rows of different ranks.
        x = x + self.down(F.gelu(self.up(self.norm(x))).cumsum(0) / 4)
        x = spread.GatherOp.apply(x) if self.is_spread else x
        return x.transpose([1, 0, 2]) * mask.astype(x.dtype), mask, nothing


class Words(nn.Embedding):
    def forward(self, words):
        return super().forward(words), (words > 0).unsqueeze(-1), None


def logits(words, inputs):
    return paddle.matmul(inputs[0], words.weight, transpose_y=True)


class Whole(nn.Layer):
    def __init__(self, is_spread=False):
        super().__init__()
        self.words = Words(WORDS, WIDTH)
        self.blocks = nn.Sequential(*(Block(is_spread) for _ in range(4)))

    def forward(self, words, labels):
        return F.cross_entropy(logits(self.words, self.blocks(self.words(words))), labels)


BATCHES = [
    [*map(paddle.to_tensor, x)] for x in np.random.default_rng(0).integers(0, WORDS, (3, 2, 12, 4))
]
paddle.seed(0)
REFERENCE = Whole()
BEFORE = {key: x.numpy() for key, x in REFERENCE.state_dict().items()}
LOSSES, optimizer = [], optimizer_for(REFERENCE)
for batch in BATCHES:
    (loss := REFERENCE(*batch)).backward()
    LOSSES.append(loss.item())
    optimizer.step()
    optimizer.clear_grad()
AFTER = {key: x.numpy() for key, x in REFERENCE.state_dict().items()}
assert np.abs(AFTER["words.weight"] - BEFORE["words.weight"]).max() > 0.02


def check_sequences(is_compiled):
    laid_out(mp=SIZE)
    model = Whole(is_spread=True)
    for key, parameter in model.state_dict().items():
        parameter.set_value(own_part(BEFORE[key], parameter))
    for _ in range(2):
        spread.register_sequence_parallel_allreduce_hooks(model, 2, False)
    optimizer = fleet.distributed_optimizer(optimizer_for(model))
    assert type(optimizer) is HybridParallelOptimizer

    def step(words, labels):
        for piece in zip(words.chunk(2), labels.chunk(2), strict=True):
            (model(*piece) / 2).backward()
        optimizer.step()
        optimizer.clear_grad()

    if is_compiled:
        paddle.jit.to_static(model, full_graph=True)
    for batch in BATCHES:
        step(*batch)
    for key, parameter in model.state_dict().items():
        close(parameter.numpy(), own_part(AFTER[key], parameter))


def check_the_exchanges_of_sequences():
    whole = paddle.arange(4.0 * SIZE).reshape([2, 2 * SIZE])
    own = spread.ScatterOp.apply(whole, axis=-1)
    close(own, whole[:, 2 * RANK : 2 * RANK + 2])
    close(spread.scatter(whole, axis=-1), own)
    close(spread.all_gather(own, axis=1), whole)
    close(spread.reduce_scatter(whole.T), SIZE * own.T)
    with pytest.raises(AssertionError, match="cannot share axis 0"):
        spread.ScatterOp.apply(paddle.ones([SIZE + 1]))


def whole_key(key):
    place, _, rest = key.partition(".")
    return "words.weight" if place == "shared_layers" else f"blocks.{int(place) - 1}.{rest}"


def check_pipeline(steps, interval=0, scaler=None, is_compiled=False, **degrees):
    copies = SIZE // (degrees["pp"] * degrees.get("mp", 1))
    grid = laid_out(steps, 12 // copies // steps, **degrees)
    words = {"num_embeddings": WORDS, "embedding_dim": WIDTH}
    layers = [SharedLayerDesc("words", Words, **words)]
    layers += [LayerDesc(Block, "mp" in degrees) for _ in range(4)]
    layers += [SharedLayerDesc("words", Words, logits, **words)]
    model = PipelineLayer(layers, degrees["pp"], None, F.cross_entropy, "layer:Block", interval)
    assert sum(isinstance(x, Block) for x in model.sublayers()) == 4 // degrees["pp"]
    for key, parameter in model.state_dict().items():
        # The last stage must get the shared weight from the first.
        if grid.is_first_stage or "shared" not in key:
            parameter.set_value(own_part(BEFORE[whole_key(key)], parameter))
    spread.register_sequence_parallel_allreduce_hooks(model, steps, False)
    for layer in model.run_function if is_compiled else ():
        if isinstance(layer, Block):
            paddle.jit.to_static(layer, full_graph=True)
    optimizer = mix_precision_utils.MixPrecisionOptimizer(optimizer_for(model))
    model, optimizer = fleet.distributed_model(model), fleet.distributed_optimizer(optimizer)
    assert isinstance(optimizer, DygraphShardingOptimizer) == ("sharding" in degrees)
    place = grid.get_data_parallel_rank() + grid.get_sharding_parallel_rank()
    for batch, wanted in zip(BATCHES, LOSSES, strict=True):
        own = [x.chunk(copies)[place] for x in batch]
        expected = model.eval_batch([x.chunk(steps) for x in own], compute_loss=True)
        loss = model.train_batch(own, optimizer, scaler=scaler)
        close(loss, expected)
        dist.all_reduce(loss, dist.ReduceOp.AVG)
        close(loss, wanted)
    for key, parameter in model.state_dict().items():
        close(parameter.numpy(), own_part(AFTER[whole_key(key)], parameter))
    model.forward_backward_pipeline(own)
    once = [x.grad.numpy() for x in model.parameters()]
    model.forward_backward_pipeline(zip(*(x.chunk(steps) for x in own), strict=True))
    for parameter, grad in zip(model.parameters(), once, strict=True):
        close(parameter.grad, 2 * grad)


def check_large_messages_and_the_order_of_passes():
    """Messages of this size are not sent until they are being received."""
    laid_out(4, 1, pp=SIZE)
    order = []

    def noted(x):
        order.append("F")
        x = x * 1
        x.register_hook(lambda grad: order.append("B"))
        return x

    layers = [LayerDesc(nn.LayerNorm, 1 << 17), noted] * SIZE
    model = fleet.distributed_model(PipelineLayer(layers, SIZE, loss_fn=F.mse_loss))
    model.forward_backward_pipeline([paddle.rand([4, 1 << 17])] * 2)
    ahead = SIZE - RANK - 1
    assert "".join(order) == "F" * ahead + "FB" * (4 - ahead) + "B" * ahead


check_sequences(is_compiled=False)
check_the_exchanges_of_sequences()
check_pipeline(3, pp=SIZE)
check_pipeline(1, 2, paddle.amp.GradScaler(), pp=SIZE)
check_pipeline(3, pp=1)
check_large_messages_and_the_order_of_passes()
if SIZE == 4:
    check_sequences(is_compiled=True)
    check_pipeline(3, is_compiled=True, pp=SIZE)
    for others in ({}, {"mp": 2}, {"sharding": 2}):
        check_pipeline(3, pp=2, **others)
print("checked")
