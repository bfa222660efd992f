import errno
import json
import weakref
from pathlib import Path

import numpy as np
import pytest

import paddle
from exported_models import exports
from models_to_export import MODELS, ConvNet
from paddle import nn
from paddle._export import pir_writer
from paddle._formats import pir
from paddle.static import InputSpec

FIXTURES = Path(__file__).parents[2] / "saved" / "oarlock"
IMAGES = MODELS["convnet"].specs


def ops_in(prefix):
    return list(pir.read_program(Path(f"{prefix}.json").read_bytes()).walk())


def weights_in(prefix):
    return [tuple(op.attributes.values()) for op in ops_in(prefix) if op.name == "parameter"]


def shapes_in(prefix):
    return {x.name: x.shape for x in paddle.jit.load(prefix)._input_spec()}


def close(a, b):
    np.testing.assert_allclose(a.numpy(), b.numpy(), 1e-4, 1e-6)


def train(layer, x):
    layer.train()
    optimizer = paddle.optimizer.SGD(0.5, layer.parameters())
    for _ in range(2):
        layer(x).square().sum().backward()
        optimizer.step()
        optimizer.clear_grad()
    layer.eval()


@pytest.mark.parametrize("name", ["convnet", "recurrent", "decoder"])
def test_files_from_the_first_release_open(name):
    paddle.jit.enable_to_static(name == "decoder")
    layer = paddle.jit.load(FIXTURES / name)
    with np.load(FIXTURES / f"{name}.npz") as recorded:
        for number, found in enumerate(MODELS[name].outputs(layer, [recorded["in0"]])):
            np.testing.assert_allclose(found, recorded[f"out{number}"], 1e-4, 1e-5)


def test_known_ops_stay_whole(prefix):
    paddle.jit.save(ConvNet(), prefix, IMAGES)
    names = {op.name for op in ops_in(prefix)}
    assert {"batch_norm_", "layer_norm", "pool2d", "hardswish", "softmax"} <= names
    assert not {"exp", "sqrt", "where", "index_select"} & names


def test_weights_keep_names_order_and_trainability(prefix):
    layer = ConvNet()
    layer.features[0].bias.stop_gradient = True
    paddle.jit.save(layer, prefix, IMAGES)
    assert weights_in(prefix) == [(x.name, not x.stop_gradient) for x in layer.parameters()]


def test_tied_and_unused_weights(prefix):
    layer = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3))
    layer[1].weight = layer[0].weight
    layer.spare = layer.create_parameter([2])
    paddle.jit.save(layer, prefix, [InputSpec([1, 3])])
    assert len(weights_in(prefix)) == 3


def test_a_loaded_model_trains_like_its_layer_and_is_saved_again(prefix):
    layer, x = ConvNet(), paddle.randn([4, 3, 16, 16])
    paddle.jit.save(layer, prefix, IMAGES)
    names = weights_in(prefix)
    # With specs, the loaded model is traced again.
    for specs in None, [InputSpec([None, 3, None, None], name="image")], None:
        loaded = paddle.jit.load(prefix)
        train(layer, x)
        train(loaded, x)
        close(loaded(x), layer(x))
        paddle.jit.save(loaded.train() or loaded, prefix, specs)
        assert (weights_in(prefix), shapes_in(prefix)) == (names, {"image": (-1, 3, -1, -1)})
    close(paddle.jit.load(prefix)(x), layer(x))


@pytest.mark.parametrize("name", ["controlflow-3.3", "controlflow-2.6", "encoder-2.6"])
def test_paddles_own_models_are_saved_again(name, format, prefix):
    source = FIXTURES.parent / name
    format.write(paddle.jit.load(source), prefix)
    for path in source.glob("io*.npz"):
        with np.load(path) as recorded:
            found = format.run(prefix, [recorded[key] for key in recorded if key[:2] == "in"])
            for number, array in enumerate(found):
                np.testing.assert_allclose(array, recorded[f"out{number}"], 1e-4, 1e-5)


def test_a_loaded_program_is_kept_unless_it_has_changed(prefix):
    (original,) = (FIXTURES.parent / "mlp-3.3").glob("*.json")
    paddle.jit.save(loaded := paddle.jit.load(original), prefix)
    assert Path(f"{prefix}.json").read_bytes() == original.read_bytes()
    loaded.parameters()[0].stop_gradient = True
    paddle.jit.save(loaded, prefix)
    assert [is_trainable for _, is_trainable in weights_in(prefix)][:2] == [False, True]


def test_a_loaded_branch_on_a_size_is_saved_again(format, prefix, tmp_path):
    (export,) = [x for x in exports() if x.version == "3.3.1" and "switch_case(P.shape" in x.text]
    loaded = export.layer(tmp_path)
    format.write(loaded, prefix, loaded._input_spec())
    for call in range(2):
        (found,) = format.run(prefix, export.arrays(f"{call}/in"))
        np.testing.assert_allclose(found, *export.arrays(f"{call}/out"), 1e-5)


def test_dropout_is_off_until_the_loaded_model_is_trained(prefix):
    x = paddle.ones([1000])
    paddle.jit.save(nn.Dropout(0.25), prefix, [x])
    for _ in range(2):
        loaded = paddle.jit.load(prefix)
        close(loaded(x), x)
        loaded.train()
        assert 200 < int((loaded(x) == 0).sum()) < 300
        paddle.jit.save(loaded, prefix, [x])


def test_no_gradient_flows_where_the_layer_had_none(prefix):
    def function(x):
        with paddle.no_grad():
            square = x * x
        return x * x.detach() + square

    with paddle.no_grad():
        paddle.jit.save(function, prefix, [InputSpec([2])])
    x = paddle.to_tensor([2.0, 3.0], stop_gradient=False)
    paddle.jit.load(prefix)(x).sum().backward()
    assert x.grad.tolist() == [2, 3]


class Counting(nn.Layer):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", paddle.zeros([1]))
        self.register_buffer("sum", paddle.zeros([1]))

    def forward(self, x):
        self.calls.add_(paddle.ones([1]))
        self.sum = self.sum + x
        return self.sum / self.calls


def test_buffers_go_on_changing(prefix):
    paddle.jit.save(layer := Counting(), prefix, [InputSpec([1])])
    assert layer.calls.item() == layer.sum.item() == 0
    loaded = paddle.jit.load(prefix)
    assert [loaded(paddle.to_tensor([x])).item() for x in (2.0, 4.0, 9.0)] == [2, 3, 5]
    with pytest.raises(ValueError, match=r"changes .* when it runs"):
        paddle.onnx.export(layer, prefix, [InputSpec([1])])


def test_specs_come_from_to_static_or_its_last_call(prefix):
    paddle.jit.enable_to_static(True)
    paddle.jit.save(paddle.jit.to_static(nn.Linear(2, 3), [InputSpec([None, 2], name="a")]), prefix)
    assert shapes_in(prefix) == {"a": (-1, 2)}

    function = paddle.jit.to_static(lambda x, parts, scale=1: x * scale + parts["b"], backend=None)
    with pytest.raises(ValueError, match="inputs of forward are not known"):
        paddle.jit.save(function, prefix)
    x = paddle.ones([2])
    function(paddle.ones([5]), {"b": paddle.ones([5])})
    function(x, {"b": paddle.ones([1])}, scale=3)
    alive = weakref.ref(x._impl.value)
    del x
    paddle.jit.save(function, prefix)
    assert alive() is None
    assert shapes_in(prefix) == {"x": (2,), "parts_0": (1,)}
    assert paddle.jit.load(prefix)(paddle.ones([2]), paddle.ones([1])).tolist() == [4, 4]


def test_outputs_are_flat_and_can_be_chosen(prefix):
    def function(x, y, is_negated):
        return {"z": -x if is_negated else x, "a": (x + 1, None, [y * 2])}

    specs, ones = [InputSpec([1]), InputSpec([1]), True], [paddle.ones([1])] * 2
    paddle.jit.save(function, prefix, specs)
    assert [x.item() for x in paddle.jit.load(prefix)(*ones)] == [2, 2, -1]
    paddle.jit.save(function, prefix, specs, output_spec=[2, 0], input_names_after_prune=["x"])
    assert [x.item() for x in paddle.jit.load(prefix)(ones[0])] == [-1, 2]
    with pytest.raises(ValueError, match="'y' cannot be left out"):
        paddle.jit.save(function, prefix, specs, input_names_after_prune=["x"])


def test_hooks_are_part_of_the_model(prefix):
    layer, x = nn.utils.weight_norm(nn.Linear(2, 3)), paddle.randn([1, 2])
    layer.register_forward_post_hook(lambda layer, inputs, output: output + 1)
    paddle.jit.save(layer, prefix, [x])
    close(paddle.jit.load(prefix)(x), layer(x))


class Coder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.inner, self.outer = nn.Linear(4, 2), nn.Linear(2, 4)

    @paddle.jit.to_static(input_spec=[InputSpec([None, 4])])
    def encode(self, x):
        return self.inner(x)

    @paddle.jit.to_static(input_spec=[InputSpec([None, 4])])
    def forward(self, x):
        return self.outer(self.encode(x))


def test_other_methods_are_saved_beside_forward(tmp_path):
    layer, x, prefix = Coder(), paddle.randn([3, 4]), tmp_path / "新 folder" / "a.b"
    paddle.jit.save(layer, prefix)
    paddle.jit.save(paddle.jit.load(prefix), prefix)
    loaded = paddle.jit.load(prefix)
    close(loaded(x), layer(x))
    close(loaded.encode(x), layer.encode(x))
    assert len(loaded.parameters()) == 4
    with pytest.raises(ValueError, match="input_spec must be None"):
        paddle.jit.save(layer, prefix, [x])
    with pytest.warns(UserWarning, match=r"a\.b\.encode\.json' is from another save"):
        paddle.jit.save(layer.inner, prefix, [x])
    paddle.jit.save(layer, tmp_path / "part", skip_forward=True)
    assert {x.name for x in tmp_path.glob("part*")} == {"part.encode.json", "part.encode.pdiparams"}


def test_any_text_can_name_an_input(prefix):
    paddle.jit.save(nn.ReLU(), prefix, [InputSpec([1], name='图 "\\\n')])
    assert list(shapes_in(prefix)) == ['图 "\\\n']
    assert json.loads(Path(f"{prefix}.json").read_bytes())["base_code"]["magic"] == "pir"


def test_a_full_disk_leaves_the_old_model(prefix, tmp_path, monkeypatch):
    def fail(arrays, file):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    paddle.jit.save(nn.Linear(2, 3), prefix, [InputSpec([1, 2])])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(pir_writer, "write_records", fail)
    with pytest.raises(OSError, match="No space"):
        paddle.jit.save(nn.Linear(4, 5), prefix, [InputSpec([1, 4])])
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("target", "specs", "options", "error", "says"),
    [
        (3, [], {}, TypeError, "a Layer or a function"),
        (paddle.exp, InputSpec([1]), {}, TypeError, "input_spec must be a list"),
        (paddle.exp, [InputSpec([1])], {"colour": 1}, ValueError, "no option 'colour'"),
        (paddle.exp, [InputSpec([1])], {"output_spec": [1]}, ValueError, "among 1 outputs"),
        (paddle.add, [InputSpec([1], name="a")] * 2, {}, ValueError, "Two inputs"),
        (lambda x: 1, [InputSpec([1])], {}, ValueError, "gives no tensor"),
        (lambda x: x * x.numpy()[0], [InputSpec([1])], {}, RuntimeError, "cannot be one graph"),
    ],
)
def test_bad_arguments(target, specs, options, error, says, format, prefix, tmp_path):
    with pytest.raises(error, match=says):
        format.write(target, prefix, specs, **options)
    with pytest.raises(ValueError, match="must end with a name"):
        format.write(paddle.exp, f"{tmp_path}/", [InputSpec([1])])
    assert not list(tmp_path.iterdir())


def test_a_compiled_method_that_a_subclass_replaces_is_not_saved(tmp_path):
    class Base(nn.Layer):
        def forward(self, x):
            return self.change(x)

        @paddle.jit.to_static
        def change(self, x):
            return x + 1

    class Derived(Base):
        def change(self, x):
            return x * 3

    paddle.jit.save(Derived(), tmp_path / "model", [paddle.ones([1])])
    assert paddle.jit.load(tmp_path / "model")(paddle.ones([1])).tolist() == [3]
