"""The functions that are also methods of `paddle.Tensor`."""

from paddle._core.handle import Handle
from paddle.tensor import (
    complex_numbers,
    creation,
    diagonals,
    factorizations,
    gathering,
    in_place_shapes,
    joining,
    linalg,
    logic,
    manipulation,
    math,
    norms,
    ops,
    scattering,
    search,
    short_time,
    solvers,
    sorting,
    stat,
    views,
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
    argsort = sorting.argsort
    argwhere = search.argwhere
    as_complex = complex_numbers.as_complex
    as_real = complex_numbers.as_real
    as_strided = views.as_strided
    atleast_1d = joining.atleast_1d
    atleast_2d = joining.atleast_2d
    atleast_3d = joining.atleast_3d
    baddbmm = linalg.baddbmm
    baddbmm_ = linalg.baddbmm_
    bitwise_and = logic.bitwise_and
    bitwise_not = logic.bitwise_not
    bitwise_or = logic.bitwise_or
    bitwise_xor = logic.bitwise_xor
    block_diag = diagonals.block_diag
    bmm = linalg.bmm
    broadcast_tensors = manipulation.broadcast_tensors
    broadcast_to = manipulation.broadcast_to
    bucketize = sorting.bucketize
    cast = manipulation.cast
    cast_ = in_place_shapes.cast_
    cdist = norms.cdist
    ceil = ops.ceil
    cholesky = factorizations.cholesky
    cholesky_inverse = solvers.cholesky_inverse
    cholesky_solve = solvers.cholesky_solve
    chunk = manipulation.chunk
    clip = math.clip
    clone = creation.clone
    combinations = gathering.combinations
    concat = manipulation.concat
    cond = norms.cond
    conj = complex_numbers.conj
    corrcoef = linalg.corrcoef
    cos = ops.cos
    cov = linalg.cov
    create_tensor = creation.create_tensor
    cross = linalg.cross
    diag = diagonals.diag
    diag_embed = diagonals.diag_embed
    diagflat = diagonals.diagflat
    diagonal = diagonals.diagonal
    diagonal_scatter = diagonals.diagonal_scatter
    dist = norms.dist
    divide = math.divide
    dot = linalg.dot
    dsplit = joining.dsplit
    eig = factorizations.eig
    eigvals = factorizations.eigvals
    eigvalsh = factorizations.eigvalsh
    equal = logic.equal
    erf = ops.erf
    exp = ops.exp
    expand_as = manipulation.expand_as
    expm1 = ops.expm1
    fill_diagonal_ = diagonals.fill_diagonal_
    fill_diagonal_tensor = diagonals.fill_diagonal_tensor
    fill_diagonal_tensor_ = diagonals.fill_diagonal_tensor_
    flatten = manipulation.flatten
    flatten_ = in_place_shapes.flatten_
    flip = manipulation.flip
    floor = ops.floor
    floor_divide = math.floor_divide
    gather = manipulation.gather
    gather_nd = gathering.gather_nd
    greater_equal = logic.greater_equal
    greater_than = logic.greater_than
    householder_product = factorizations.householder_product
    hsplit = joining.hsplit
    imag = complex_numbers.imag
    increment = math.increment
    index_add = scattering.index_add
    index_add_ = scattering.index_add_
    index_fill = scattering.index_fill
    index_fill_ = scattering.index_fill_
    index_put = scattering.index_put
    index_put_ = scattering.index_put_
    index_sample = gathering.index_sample
    index_select = search.index_select
    inner = linalg.inner
    inverse = solvers.inverse
    is_tensor = logic.is_tensor
    isfinite = math.isfinite
    isinf = math.isinf
    isnan = math.isnan
    istft = short_time.istft
    kron = linalg.kron
    kthvalue = sorting.kthvalue
    less_equal = logic.less_equal
    less_than = logic.less_than
    log = ops.log
    log1p = ops.log1p
    logical_and = logic.logical_and
    logical_not = logic.logical_not
    logical_or = logic.logical_or
    logical_xor = logic.logical_xor
    logsumexp = math.logsumexp
    lstsq = solvers.lstsq
    lu = factorizations.lu
    lu_unpack = factorizations.lu_unpack
    masked_fill = scattering.masked_fill
    masked_fill_ = scattering.masked_fill_
    masked_scatter = scattering.masked_scatter
    masked_scatter_ = scattering.masked_scatter_
    masked_select = gathering.masked_select
    matmul = linalg.matmul
    matrix_power = solvers.matrix_power
    matrix_transpose = manipulation.matrix_transpose
    max = math.max
    maximum = math.maximum
    mean = stat.mean
    min = math.min
    minimum = math.minimum
    mm = linalg.mm
    mod = math.mod
    mode = sorting.mode
    moveaxis = manipulation.moveaxis
    msort = sorting.msort
    multi_dot = linalg.multi_dot
    multiplex = gathering.multiplex
    multiply = math.multiply
    multiply_ = math.multiply_
    mv = linalg.mv
    narrow = views.narrow
    neg = ops.neg
    nonzero = search.nonzero
    norm = norms.norm
    not_equal = logic.not_equal
    numel = stat.numel
    ormqr = factorizations.ormqr
    outer = linalg.outer
    pca_lowrank = factorizations.pca_lowrank
    permute = manipulation.permute
    pinv = solvers.pinv
    polar = complex_numbers.polar
    pow = math.pow
    prod = math.prod
    put_along_axis = scattering.put_along_axis
    put_along_axis_ = scattering.put_along_axis_
    qr = factorizations.qr
    ravel = manipulation.ravel
    real = complex_numbers.real
    reciprocal = ops.reciprocal
    remainder = math.remainder
    repeat = manipulation.repeat
    repeat_interleave = gathering.repeat_interleave
    reshape_ = in_place_shapes.reshape_
    reverse = manipulation.reverse
    roll = manipulation.roll
    rot90 = manipulation.rot90
    round = ops.round
    rsqrt = ops.rsqrt
    scale = math.scale
    scale_ = math.scale_
    scatter = scattering.scatter
    scatter_ = scattering.scatter_
    scatter_add = scattering.scatter_add
    scatter_add_ = scattering.scatter_add_
    scatter_nd = scattering.scatter_nd
    scatter_nd_add = scattering.scatter_nd_add
    scatter_reduce = scattering.scatter_reduce
    select_scatter = scattering.select_scatter
    shard_index = gathering.shard_index
    sigmoid = ops.sigmoid
    sign = ops.sign
    sin = ops.sin
    slice = manipulation.slice
    slice_scatter = manipulation.slice_scatter
    slogdet = solvers.slogdet
    solve = solvers.solve
    sort = sorting.sort
    split = manipulation.split
    split_with_sizes = views.split_with_sizes
    sqrt = ops.sqrt
    square = ops.square
    squeeze = manipulation.squeeze
    squeeze_ = in_place_shapes.squeeze_
    stack = manipulation.stack
    std = stat.std
    stft = short_time.stft
    strided_slice = manipulation.strided_slice
    subtract = math.subtract
    subtract_ = math.subtract_
    sum = math.sum
    svd_lowrank = factorizations.svd_lowrank
    swapaxes = manipulation.swapaxes
    swapdims = manipulation.swapdims
    t = manipulation.t
    t_ = in_place_shapes.t_
    take = gathering.take
    take_along_axis = gathering.take_along_axis
    take_along_dim = gathering.take_along_dim
    tanh = ops.tanh
    tensor_split = joining.tensor_split
    tensordot = linalg.tensordot
    tile = manipulation.tile
    topk = sorting.topk
    trace = linalg.trace
    transpose_ = in_place_shapes.transpose_
    tril = diagonals.tril
    tril_ = diagonals.tril_
    triu = diagonals.triu
    triu_ = diagonals.triu_
    trunc = ops.trunc
    unbind = views.unbind
    unflatten = manipulation.unflatten
    unfold = views.unfold
    unique = sorting.unique
    unique_consecutive = sorting.unique_consecutive
    unsqueeze = manipulation.unsqueeze
    unsqueeze_ = in_place_shapes.unsqueeze_
    unstack = joining.unstack
    var = stat.var
    view = views.view
    view_as = views.view_as
    view_as_complex = complex_numbers.view_as_complex
    view_as_real = complex_numbers.view_as_real
    vsplit = joining.vsplit
    where = search.where
    where_ = search.where_
