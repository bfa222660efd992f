"""`import torch` giving Paddle."""

import child_process


def test_torch_is_paddle_only_where_and_while_it_is_asked_to_be(tmp_path):
    (tmp_path / "torch.py").write_text("sin = 'real'")
    for name in ("ported", "blocked"):
        (tmp_path / f"{name}.py").write_text("from torch import sin")
    script = """
        import json, paddle
        paddle.enable_compat(scope="ported", blocked_modules="blocked")
        import ported, torch
        seen = [ported.sin is paddle.sin, torch.sin == "real"]
        paddle.enable_compat()
        import blocked, torch.nn.functional
        seen += [blocked.sin == "real", torch.max is paddle.compat.max]
        seen += [torch.nn.Linear is paddle.compat.nn.Linear, torch.nn.ReLU is paddle.nn.ReLU]
        seen += [torch.nn.functional.relu is paddle.nn.functional.relu]
        paddle.disable_compat()
        import torch
        print(json.dumps([*seen, torch.sin == "real"]))
    """
    assert child_process.answer(script, PYTHONPATH=tmp_path) == [True] * 8
