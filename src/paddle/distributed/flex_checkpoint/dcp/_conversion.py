"""Carrying out the statements of an `aoa_config`, on views. No element is read here."""

from __future__ import annotations

import difflib
import math
from collections.abc import Mapping, Sequence

from paddle.distributed.flex_checkpoint.dcp import _views
from paddle.distributed.flex_checkpoint.dcp._statements import (
    NOTHING,
    Statement,
    instances,
    quoting,
)
from paddle.distributed.flex_checkpoint.dcp._views import Piece, View
from paddle.distributed.flex_checkpoint.dcp.metadata import LocalTensorMetadata as Part


class Conversion:
    """What each name stands for after the statements. `targets` are the parts to be loaded."""

    def __init__(
        self,
        statements: Sequence[Statement],
        sources: Mapping[str, View],
        targets: Mapping[str, Part],
    ) -> None:
        #: None is for a name that is added or removed, and so has no elements to give.
        self.views: dict[str, View | None] = dict(sources)
        #: The statement that last changed what a name stands for.
        self.makers: dict[str, str] = {}
        self._used: set[str] = set()
        self._targets = targets
        for statement in statements:
            with quoting(statement.text):
                for instance in instances(statement, sources, targets):
                    self._carry_out(instance)

    def results(self) -> dict[str, View]:
        """Those that no statement has gone on to use."""
        return {key: x for key, x in self.views.items() if x and key not in self._used}

    def _carry_out(self, statement: Statement) -> None:
        inputs, outputs = ([x.key for x in side] for side in (statement.inputs, statement.outputs))
        if inputs == [NOTHING] or outputs == [NOTHING]:
            self.views |= dict.fromkeys(outputs if inputs == [NOTHING] else inputs)
            return
        if len(inputs) > 1 and len(outputs) > 1:
            raise ValueError("one side must have a single name")
        views = []
        for key, is_transposed in statement.inputs:
            if key not in self.views:
                near = difflib.get_close_matches(key, self.views, 1)
                raise ValueError(
                    f"there is no tensor {key}"
                    + "".join(f" (the nearest name is {x})" for x in near)
                )
            if (view := self.views[key]) is None:
                if inputs == outputs:
                    return
                raise ValueError(f"{key} has no elements, as an earlier statement has it with '_'")
            views.append(_views.permuted(view) if is_transposed else view)
        self._used.update(inputs)
        made = self._rearranged(statement, views)
        for (key, is_transposed), view in zip(statement.outputs, made, strict=True):
            if "permute" in statement.options:
                view = _views.permuted(view, statement.options["permute"])
            dtype = statement.options.get("dtype") or statement.options.get("dst_dtype")
            view = _views.permuted(view) if is_transposed else view
            if key != NOTHING:
                if view is not self.views.get(key):
                    self.makers[key] = statement.text
                self.views[key] = _views.converted(view, dtype or view.dtype)
                self._used.discard(key)

    def _rearranged(self, statement: Statement, views: list[View]) -> list[View]:
        options, count = statement.options, len(statement.outputs)
        is_one_to_one = len(views) == count == 1
        if "layout" not in options and is_one_to_one:
            return views
        if "permute" in options:
            raise ValueError("permute takes one tensor and gives one, with no fused layout")
        if "layout" not in options and "axis" not in options:
            raise ValueError(f"an axis is needed to {'split' if count > 1 else 'join'} along")
        part, (_, is_transposed) = self._targets.get(statement.outputs[0].key), statement.outputs[0]
        cuts = _views.cuts_of(part) if part else {}
        if is_transposed:
            cuts = {len(views[0].shape) - 1 - axis: n for axis, n in cuts.items()}
        # Such a statement only regroups for ranks, so its axis is the one that they cut.
        usual = next(iter(views[0].cuts or cuts), 1) if is_one_to_one else 1
        axis = options.get("axis", usual)
        for view in views:
            if len(view.shape) != len(views[0].shape):
                raise ValueError(f"{views[0]} and {view} differ in their number of axes")
            if not -len(view.shape) <= axis < len(view.shape):
                raise ValueError(f"{view} has no axis {axis}")
        axis %= len(views[0].shape)
        pieces = [(view, 0, view.shape[axis]) for view in views]
        if "layout" in options:
            groups = _fused(statement, pieces, views[0].cuts.get(axis, 1), cuts.get(axis, 1))
        else:
            groups = (
                [[x] for x in _views.divided(pieces[0], [1] * count)] if count > 1 else [pieces]
            )
        return [_views.joined(group, axis) for group in groups]


def _fused(statement: Statement, given: list[Piece], before: int, after: int) -> list[list[Piece]]:
    """The pieces of each output. A fused tensor is a row of blocks, each with some of every role.

    The roles are query, key and value, or gate and up. There is a block for each group of heads in
    `fused_qkv`, and otherwise for each rank: `before` in the input, and `after` in the output.
    """
    layout, shares = statement.options["layout"], [1, 1]
    if layout != "fused_ffn":
        heads, groups = map(statement.options.get, ("num_heads", "num_key_value_groups"))
        if not heads or not groups or heads % groups:
            raise ValueError(f"{layout} needs num_heads, and num_key_value_groups that divides it")
        if groups > max(stop for _, _, stop in given):
            raise ValueError(f"{given[0][0]} is too small for {groups} groups of heads")
        shares = [heads // groups, 1, 1]
        if layout == "fused_qkv":
            before = after = groups
    if {len(given), len(statement.outputs)} - {1, len(shares)}:
        raise ValueError(f"{layout} has 1 or {len(shares)} names on each side")
    if len(given) == 1:
        blocks = [_views.divided(x, shares) for x in _views.divided(given[0], [1] * before)]
        roles = [list(role) for role in zip(*blocks, strict=True)]
    else:
        roles = [[piece] for piece in given]
        # Values may be wider than keys, but queries and keys have heads of one size.
        if given[0][2] != given[1][2] * shares[0]:
            raise ValueError(f"{given[0][0]} must be {shares[0]} times as wide as {given[1][0]}")
    if len(statement.outputs) > 1:
        return roles
    # Each role is cut finely enough for a block to be made of whole pieces.
    equal = [1] * (after // math.gcd(len(roles[0]), after))
    roles = [[x for piece in role for x in _views.divided(piece, equal)] for role in roles]
    count = len(roles[0]) // after
    return [[x for n in range(after) for role in roles for x in role[n * count : (n + 1) * count]]]
