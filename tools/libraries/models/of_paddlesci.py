"""PaddleScience's physics-informed networks and neural operators."""

import ppsci
from case import Case, floats
from ppsci import arch


def residuals(model, equation, keys):
    """A case whose outputs are an equation's residuals, which hold the network's derivatives."""
    terms = ppsci.lambdify(list(equation.equations.values()), model)

    def call(*columns):
        data = dict(zip(keys, columns, strict=True))
        found = [(term(data) ** 2).mean() for term in terms]
        ppsci.autodiff.clear()
        return found

    columns = [floats(16, 1) for _ in keys]
    for column in columns:
        column.stop_gradient = False
    return Case(model, tuple(columns), call, trains=True)


def navier_stokes():
    model = arch.MLP(("x", "y"), ("u", "v", "p"), 3, 16)
    return residuals(model, ppsci.equation.NavierStokes(0.01, 1.0, 2, False), "xy")


def pirate_net():
    model = arch.PirateNet(("x", "y"), ("u",), 2, 16, fourier={"dim": 16, "scale": 1.0})
    return residuals(model, ppsci.equation.Laplace(2), "xy")


def biharmonic():
    model = arch.MLP(("x", "y"), ("u",), 2, 12, weight_norm=True)
    return residuals(model, ppsci.equation.Biharmonic(2, -1.0, 1.0), "xy")


def on(make, **shapes):
    return lambda: Case(make(), ({key: floats(*shape) for key, shape in shapes.items()},))


def spherical():
    case = on(lambda: arch.SFNONet(("x",), ("y",), (8, 8), 8, n_layers=2), x=(2, 3, 16, 32))()
    case.reads_values = "its first call builds layers and keeps them"
    return case


CASES = {
    "Navier-Stokes PINN": navier_stokes,
    "PirateNet": pirate_net,
    "DeepONet": on(lambda: arch.DeepONet("u", "y", "G", 20, 8, 2, 2, 16, 16), u=(6, 20), y=(6, 1)),
    "AFNO": on(
        lambda: arch.AFNONet(("x",), ("y",), (16, 32), (4, 4), 3, 3, 32, 2, num_blocks=4),
        x=(2, 3, 16, 32),
    ),
    "TFNO": on(lambda: arch.TFNO2dNet(("x",), ("y",), 4, 4, 8, n_layers=2), x=(2, 3, 16, 16)),
    "UNetEx": on(
        lambda: arch.UNetEx("x", "y", 3, 2, 5, (4, 8), weight_norm=False), x=(2, 3, 16, 16)
    ),
}
WIDE = {
    "Biharmonic PINN": biharmonic,
    "SPINN": on(
        lambda: arch.SPINN(("x", "y", "z"), ("u",), 8, 2, 16), x=(5, 1), y=(6, 1), z=(7, 1)
    ),
    "UNO": on(
        lambda: arch.UNONet(
            ("x",),
            ("y",),
            3,
            1,
            8,
            16,
            16,
            3,
            [8, 8, 8],
            [[4, 4]] * 3,
            [[1, 1], [0.5, 0.5], [2, 2]],
        ),
        x=(2, 3, 16, 16),
    ),
    "SFNO": spherical,
    "PhysformerGPT2": lambda: Case(
        arch.PhysformerGPT2(("x",), ("y",), 2, 16, 16, 4), ({"x": floats(2, 8, 16)},), trains=True
    ),
}
