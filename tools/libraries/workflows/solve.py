"""PaddleScience's Solver finds a harmonic function from its boundary values, and exports it."""

import numpy as np
import ppsci

import paddle


def network():
    return ppsci.arch.MLP(("x", "y"), ("u",), 3, 20)


def exact(points):
    return np.cos(points["x"]) * np.cosh(points["y"])


def prepare(shared):
    paddle.save(network().state_dict(), str(shared / "start.pdparams"))


def run(folder, shared):
    ppsci.utils.misc.set_random_seed(0)
    model, equation = network(), ppsci.equation.Laplace(2)
    model.set_state_dict(paddle.load(str(shared / "start.pdparams")))
    square, loss = ppsci.geometry.Rectangle((0, 0), (1, 1)), ppsci.loss.MSELoss("mean")
    points = {"dataset": "IterableNamedArrayDataset", "iters_per_epoch": 1, "batch_size": 256}
    own = {"u": lambda out: out["u"]}
    constraints = {
        "inside": ppsci.constraint.InteriorConstraint(
            equation.equations, {"laplace": 0}, square, points, loss, name="inside"
        ),
        "edge": ppsci.constraint.BoundaryConstraint(
            own, {"u": exact}, square, points, loss, name="edge"
        ),
    }
    validator = ppsci.validate.GeometryValidator(
        *(own, {"u": exact}, square),
        {"dataset": "IterableNamedArrayDataset", "total_size": 400},
        loss,
        evenly=True,
        metric={"L2Rel": ppsci.metric.L2Rel()},
        name="grid",
    )

    def solver(optimizer, epochs, **more):
        return ppsci.solver.Solver(
            *(model, constraints, str(folder), optimizer),
            **{"epochs": epochs, "iters_per_epoch": 1, "log_freq": 1000, "device": "cpu"},
            equation={"laplace": equation},
            validator={"grid": validator},
            **more,
        )

    first = solver(ppsci.optimizer.Adam(5e-3)(model), 40)
    first.train()
    early = first.eval()[0]
    last = solver(ppsci.optimizer.LBFGS(max_iter=50, history_size=50)(model), 6)
    last.train()
    error = last.eval()[0]
    assert error < 5e-3, f"The relative error is {error}."

    grid = square.sample_interior(50)
    grid = {key: grid[key] for key in "xy"}
    expected = last.predict(grid, return_numpy=True)["u"]
    specs = [{key: paddle.static.InputSpec([None, 1], "float32", key) for key in "xy"}]
    last.export(specs, str(folder / "exported"))
    loaded = paddle.jit.load(str(folder / "exported"))
    found = loaded(*(paddle.to_tensor(grid[key]) for key in "xy"))
    np.testing.assert_allclose(found.numpy(), expected, atol=1e-5)
    return {"error after Adam": early}, f"relative error {error:.1e}"
