"""The functions that are also methods of `paddle.Tensor`."""

from paddle._core.handle import Handle
from paddle.tensor import (
    complex_numbers,
    creation,
    linalg,
    logic,
    manipulation,
    math,
    ops,
    search,
    stat,
)


class Methods(Handle):
    __slots__ = ()

    abs = ops.abs
    add = math.add
    add_ = math.add_
    add_n = math.add_n
    addmm = linalg.addmm
    addmm_ = linalg.addmm_
    all = math.all
    amax = math.amax
    amin = math.amin
    angle = complex_numbers.angle
    any = math.any
    argmax = search.argmax
    argmin = search.argmin
    argwhere = search.argwhere
    as_complex = complex_numbers.as_complex
    as_real = complex_numbers.as_real
    baddbmm = linalg.baddbmm
    baddbmm_ = linalg.baddbmm_
    bitwise_and = logic.bitwise_and
    bitwise_not = logic.bitwise_not
    bitwise_or = logic.bitwise_or
    bitwise_xor = logic.bitwise_xor
    bmm = linalg.bmm
    broadcast_tensors = manipulation.broadcast_tensors
    broadcast_to = manipulation.broadcast_to
    cast = manipulation.cast
    ceil = ops.ceil
    chunk = manipulation.chunk
    clip = math.clip
    clone = creation.clone
    concat = manipulation.concat
    conj = complex_numbers.conj
    cos = ops.cos
    create_tensor = creation.create_tensor
    cross = linalg.cross
    divide = math.divide
    dot = linalg.dot
    equal = logic.equal
    erf = ops.erf
    exp = ops.exp
    expand_as = manipulation.expand_as
    expm1 = ops.expm1
    flatten = manipulation.flatten
    flip = manipulation.flip
    floor = ops.floor
    floor_divide = math.floor_divide
    gather = manipulation.gather
    greater_equal = logic.greater_equal
    greater_than = logic.greater_than
    imag = complex_numbers.imag
    increment = math.increment
    index_select = search.index_select
    inner = linalg.inner
    is_tensor = logic.is_tensor
    isfinite = math.isfinite
    isinf = math.isinf
    isnan = math.isnan
    kron = linalg.kron
    less_equal = logic.less_equal
    less_than = logic.less_than
    log = ops.log
    log1p = ops.log1p
    logical_and = logic.logical_and
    logical_not = logic.logical_not
    logical_or = logic.logical_or
    logical_xor = logic.logical_xor
    logsumexp = math.logsumexp
    matmul = linalg.matmul
    matrix_transpose = manipulation.matrix_transpose
    max = math.max
    maximum = math.maximum
    mean = stat.mean
    min = math.min
    minimum = math.minimum
    mm = linalg.mm
    mod = math.mod
    moveaxis = manipulation.moveaxis
    multi_dot = linalg.multi_dot
    multiply = math.multiply
    multiply_ = math.multiply_
    mv = linalg.mv
    neg = ops.neg
    nonzero = search.nonzero
    not_equal = logic.not_equal
    numel = stat.numel
    outer = linalg.outer
    permute = manipulation.permute
    polar = complex_numbers.polar
    pow = math.pow
    prod = math.prod
    ravel = manipulation.ravel
    real = complex_numbers.real
    reciprocal = ops.reciprocal
    remainder = math.remainder
    repeat = manipulation.repeat
    reverse = manipulation.reverse
    roll = manipulation.roll
    rot90 = manipulation.rot90
    round = ops.round
    rsqrt = ops.rsqrt
    scale = math.scale
    scale_ = math.scale_
    sigmoid = ops.sigmoid
    sign = ops.sign
    sin = ops.sin
    slice = manipulation.slice
    slice_scatter = manipulation.slice_scatter
    split = manipulation.split
    sqrt = ops.sqrt
    square = ops.square
    squeeze = manipulation.squeeze
    stack = manipulation.stack
    std = stat.std
    strided_slice = manipulation.strided_slice
    subtract = math.subtract
    subtract_ = math.subtract_
    sum = math.sum
    swapaxes = manipulation.swapaxes
    swapdims = manipulation.swapdims
    t = manipulation.t
    tanh = ops.tanh
    tensordot = linalg.tensordot
    tile = manipulation.tile
    trace = linalg.trace
    trunc = ops.trunc
    unflatten = manipulation.unflatten
    unsqueeze = manipulation.unsqueeze
    var = stat.var
    view_as_complex = complex_numbers.view_as_complex
    view_as_real = complex_numbers.view_as_real
    where = search.where
    where_ = search.where_
