"""An update is written over the tensor that it replaces, and nobody can tell."""

import numpy as np
import pytest

import paddle
from paddle.jit import to_static

SHAPE = [200, 130]


def filled(number):
    return paddle.full(SHAPE, float(number)).clone()


def whole(function):
    return to_static(function, full_graph=True)


def test_parameters_and_their_state_stay_where_they_are():
    twins = [paddle.nn.Linear(*SHAPE) for _ in range(2)]
    twins[1].set_state_dict(twins[0].state_dict())
    optimizers = [
        paddle.optimizer.Adam(0.1, parameters=x.parameters(), epsilon=1e-3) for x in twins
    ]

    def step(number, x):
        twins[number](x).tanh().mean().backward()
        optimizers[number].step()
        optimizers[number].clear_grad()

    compiled, places = whole(step), []
    for _ in range(5):
        x = paddle.randn([7, SHAPE[0]])
        compiled(0, x)
        step(1, x)
        large = [twins[0].weight, *(x for x in optimizers[0].state_dict().values() if x.ndim == 2)]
        places.append([x.data_ptr() for x in large])
    assert len(places[-1]) == 3 and places[2] == places[3] == places[4]
    np.testing.assert_allclose(twins[0].weight.numpy(), twins[1].weight.numpy(), 1e-4, 1e-5)


def swap(a, b):
    old = a.clone()
    a.add_(b)
    b.copy_(old * 2)


def read_later(a, b):
    old = a.clone()
    a.add_(b)
    b.copy_(old / a.sum())


def read_across(a, b):
    a.copy_(a + a.flip(0) + a[:1])


def read_by_a_product(a, b):
    a.copy_(a @ a[:130] + a)


def returned_too(a, b):
    old = a.clone()
    return old, a.add_(b) + 0


@pytest.mark.parametrize(
    "function", [swap, read_later, read_across, read_by_a_product, returned_too]
)
def test_old_elements_are_there_for_all_that_need_them(function):
    arrays = np.random.default_rng(0).integers(1, 4, (2, *SHAPE)).astype("f")
    found, wanted = ([paddle.to_tensor(x) for x in arrays] for _ in range(2))
    found += whole(function)(*found) or ()
    wanted += function(*wanted) or ()
    np.testing.assert_allclose([x.numpy() for x in found], [x.numpy() for x in wanted], 1e-6)


def test_tensors_that_share_its_memory_keep_their_elements():
    first, second = whole(lambda x: (x + 1, x + 1))(filled(0))
    assert first.data_ptr() == second.data_ptr()
    whole(lambda x: x.scale_(5.0))(first)
    assert (first.mean().item(), second.mean().item()) == (5, 1)


def test_views_see_the_update_and_a_view_may_be_updated():
    base, double = paddle.ones([2, *SHAPE]).clone(), whole(lambda x: x.scale_(2.0))
    view = base[1]
    double(base)
    double(view)
    assert (base[0].mean().item(), base[1].mean().item(), view.mean().item()) == (2, 4, 4)


def test_a_call_that_fails_changes_nothing():
    x = filled(1)
    with pytest.raises(IndexError):
        whole(lambda x, at: x.scale_(2.0).cumsum(0).gather(at))(x, paddle.to_tensor([999]))
    assert x.mean().item() == 1
