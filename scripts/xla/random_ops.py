"""The ops of random programs. Each picks its operands and settings from a scope, and gives its results."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from random_values import FLOATS, INTEGERS, MOST_ELEMENTS, NUMBERS, TYPES, WIDE, Array, Scope, Shape, Value

Op = Callable[[Scope], Value | tuple[Value, ...]]

OPS: list[Op] = []
SMOOTH_OPS: list[Op] = []  # those that may be differentiated


def op(weight: int = 1, smooth: bool = True) -> Callable[[Op], Op]:
    def enter(function: Op) -> Op:
        OPS.extend([function] * weight)
        SMOOTH_OPS.extend([function] * weight * smooth)
        return function

    return enter


def _constant(number: float, like: Value) -> np.ndarray:
    return np.asarray(number, like.array.dtype)


def _with_size(shape: Shape, dimension: int, size: int) -> Shape:
    return (*shape[:dimension], size, *shape[dimension + 1 :])


# Elementwise


@op(3)
def arithmetic(s: Scope) -> Value:
    x = s.pick((*NUMBERS, "complex64")).within(8)
    y = s.like(x).within(8)
    function = s.choice((lax.add, lax.sub, lax.mul))
    return x.summed(function(x.array, y.array), y.bound + 1, y)


@op()
def smooth_function(s: Scope) -> Value:
    x = s.pick(WIDE).within(4)
    function: Callable[[Array], Array] = s.choice((lax.tanh, lax.sin, lax.logistic, lax.erf, lax.atan, jax.nn.softmax))
    return Value(function(x.array), 4, exact=False)


@op()
def select(s: Scope) -> Value:
    x = s.pick(NUMBERS, exact=True)
    y = s.like(x, exact=True)
    if s.coin():
        return x.moved(lax.clamp(_constant(1, x), lax.max(x.array, y.array), _constant(3, x)), y)
    d = s.randrange(x.rank)
    mask = lax.broadcasted_iota("int32", x.shape, d) < s.indices((), 0, x.shape[d] + 1)
    return x.moved(lax.select(s.choice((mask, x.array > y.array)), y.array, x.array), y)


@op(2, smooth=False)
def convert(s: Scope) -> Value:
    x, dtype = s.pick((*NUMBERS, "bool"), exact=True).within(4), s.choice(TYPES)
    array = lax.rem(x.array, _constant(5, x)) if x.dtype in INTEGERS else x.array
    array = lax.abs(array) if dtype[0] == "u" and x.dtype in FLOATS else array
    return Value(lax.convert_element_type(array, dtype), 4)


@op(smooth=False)
def bits(s: Scope) -> Value:
    x = s.pick(INTEGERS)
    if s.coin(0.3) and x.dtype in ("int32", "uint32") and x.rank < 4:
        return Value(lax.bitcast_convert_type(x.array, "uint8"))
    return Value(s.choice((lax.bitwise_xor, lax.bitwise_or))(lax.population_count(x.array), s.like(x).array))


@op(smooth=False)
def random_bits(s: Scope) -> Value:
    key = s.argument(lambda rng: rng.integers(0, 2**32, 2, np.uint32))
    shape = s.shape(s.randint(1, 3))
    if s.coin(0.2):
        return Value(jax.random.bits(jax.random.wrap_key_data(key), shape, "uint32"))
    if s.coin(0.3):
        return Value(lax.rng_bit_generator(jnp.tile(key, 2), shape)[1])
    return Value(lax.broadcasted_iota("uint32", shape, s.randrange(len(shape))) * key[0])


@op()
def constant(s: Scope) -> Value:
    x = s.pick(NUMBERS).addend(2)
    table = np.random.default_rng(s.getrandbits(62)).integers(0, 4, x.shape[-s.randint(1, x.rank) :])
    return x.summed(x.array + table.astype(x.array.dtype), 2)


# Moves


@op(2)
def broadcast(s: Scope) -> Value:
    x = s.pick(ranks=(0, 1, 2, 3))
    d = s.randint(0, x.rank)
    shape = (*x.shape[:d], *s.shape(1, MOST_ELEMENTS // x.array.size), *x.shape[d:])
    return x.moved(lax.broadcast_in_dim(x.array, shape, [i for i in range(x.rank + 1) if i != d]))


@op(3)
def reshape(s: Scope) -> Value:
    x = s.pick()
    left, shape = x.array.size, []
    for _ in range(s.randint(0, 3)):
        shape.append(s.choice([size for size in range(1, 33) if left % size == 0]))
        left //= shape[-1]
    return x.moved(x.array.reshape(*shape, left))


@op(2)
def transpose(s: Scope) -> Value:
    x = s.pick(ranks=(2, 3, 4))
    return x.moved(lax.transpose(x.array, s.sample(range(x.rank), x.rank)))


@op()
def reverse(s: Scope) -> Value:
    x = s.pick()
    if s.coin():
        return x.moved(lax.rev(x.array, s.dimensions(x.rank)))
    return x.moved(jnp.roll(x.array, s.choice((-2, -1, 1, 3)), s.randrange(x.rank)))


@op(2)
def static_slice(s: Scope) -> Value:
    x = s.pick()
    d = s.randrange(x.rank)
    start = s.randrange(min(3, x.shape[d])) if s.coin() else s.randrange(x.shape[d])
    limit = x.shape[d] if s.coin() else s.randint(start + 1, x.shape[d])
    return x.moved(lax.slice_in_dim(x.array, start, limit, s.choice((1, 1, 1, 2, 3)), d))


@op()
def pad(s: Scope) -> Value:
    x = s.pick()
    d = s.randrange(x.rank)
    edges = (s.randint(-1 if x.shape[d] > 1 else 0, 2), s.randint(0, 3), s.choice((0, 0, 1)))
    return x.moved(
        lax.pad(x.array, _constant(s.randint(0, 2), x), [edges if i == d else (0, 0, 0) for i in range(x.rank)])
    )


@op()
def concatenate(s: Scope) -> Value:
    x = s.pick()
    d = s.randrange(x.rank)
    y = s.like(x) if s.coin() else s.fresh(_with_size(x.shape, d, s.randint(1, 4)), x.dtype)
    return x.moved(lax.concatenate(s.sample([x.array, y.array], 2), d), y)


@op(2)
def dynamic_slice(s: Scope) -> Value:
    """A start may be past the end, where it is clamped."""
    x = s.pick()
    d = s.randrange(x.rank)
    start, size = s.indices((), 0, x.shape[d] + 2), s.choice((1, s.randint(1, x.shape[d])))
    if s.coin():
        return x.moved(lax.dynamic_slice_in_dim(x.array, start, size, d))
    update = s.fresh(_with_size(x.shape, d, size), x.dtype)
    return x.moved(lax.dynamic_update_slice_in_dim(x.array, update.array, start, d))


@op()
def block(s: Scope) -> Value:
    """A slice or an update along several dimensions at once."""
    x = s.pick(ranks=(2, 3, 4))
    sizes = [s.choice((size, s.randint(1, size))) for size in x.shape]
    starts = [s.indices((), 0, size) for size in x.shape]
    if s.coin():
        return x.moved(lax.dynamic_slice(x.array, starts, sizes))
    return x.moved(lax.dynamic_update_slice(x.array, s.fresh(sizes, x.dtype).array, starts))


@op()
def barrier(s: Scope) -> tuple[Value, ...]:
    x, y = s.pick(), s.pick()
    first, second = lax.optimization_barrier((x.array, y.array))
    return x.moved(first), y.moved(second)


# Products


def _factor(s: Scope, x: Value, shape: Shape, terms: int) -> tuple[Value, Value]:
    """Operands whose products can be added exactly."""
    return x.addend(terms * 2), s.fresh(shape, x.dtype, 2 if terms <= 128 else 1)


@op(5)
def dot(s: Scope) -> Value:
    x = s.pick((*FLOATS, "int32", "int8", "complex64"))
    order = s.sample(range(x.rank), x.rank)
    contracted = order[: s.choice((0, 1, 1, 1, 1, 2))]
    batch = order[len(contracted) :][: s.choice((0, 0, 1))]
    terms = math.prod(x.shape[d] for d in contracted)
    if terms > 256 or (x.rank == 4 and not contracted):
        return x.moved(lax.neg(x.array))
    sizes = [x.shape[d] for d in (*contracted, *batch)] + list(s.shape(1, MOST_ELEMENTS * terms // x.array.size))
    places = s.sample(range(len(sizes)), len(sizes))
    x, w = _factor(s, x, tuple(sizes[places.index(d)] for d in range(len(sizes))), terms)
    sides = [(x.array, contracted, batch), (w.array, places[: len(contracted)], places[len(contracted) : -1])]
    (left, right), summed, batched = zip(*s.sample(sides, 2))
    return x.summed(lax.dot_general(left, right, (summed, batched)), terms * w.bound)


@op(2)
def ragged_dot(s: Scope) -> Value:
    """Groups of any sizes, which may leave rows over."""
    x = s.pick(("float32",), ranks=(2,))
    rows, terms = x.shape
    if terms > 256:
        return x.moved(lax.neg(x.array))
    groups, spare = s.choice((2, 3, 4, 8, 8)), s.coin(0.2)
    sizes = s.argument(lambda rng: rng.multinomial(rows, rng.dirichlet([0.7] * (groups + spare)))[:groups].astype("i4"))
    x, w = _factor(s, x, (groups, terms, *s.shape(1, MOST_ELEMENTS // rows)), terms)
    return x.summed(lax.ragged_dot(x.array, w.array, sizes), terms * w.bound)


@op(2)
def convolution(s: Scope) -> Value:
    x = s.pick(WIDE, ranks=(3, 4))
    space, features = x.shape[1:-1], x.shape[-1]
    groups = s.choice([1, 1, features, *(count for count in (2, 4) if features % count == 0)])
    window = [s.randint(1, min(size, 3)) for size in space]
    terms = math.prod(window) * features // groups
    x, kernel = _factor(
        s, x, (*window, features // groups, groups * s.choice((1, 2, 4) if groups > 1 else (3, 4, 8))), terms
    )
    letters = "HW"[: len(space)]
    result = lax.conv_general_dilated(
        x.array,
        kernel.array,
        [s.choice((1, 1, 2)) if groups == 1 else 1 for _ in space],
        s.choice(("SAME", "VALID")),
        rhs_dilation=[s.choice((1, 1, 2)) if size > 4 and groups == 1 else 1 for size in space],
        dimension_numbers=(f"N{letters}C", f"{letters}IO", s.choice((f"N{letters}C", f"NC{letters}"))),
        feature_group_count=groups,
    )
    return x.summed(result, terms * kernel.bound)


@op()
def transposed_convolution(s: Scope) -> Value:
    x = s.pick(WIDE, ranks=(3,))
    terms = 3 * x.shape[-1]
    x, kernel = _factor(s, x, (s.randint(1, 3), x.shape[-1], s.choice((2, 4))), terms)
    return x.summed(lax.conv_transpose(x.array, kernel.array, [2], s.choice(("SAME", "VALID"))), terms * kernel.bound)


# Reductions


@op(4)
def reduce(s: Scope) -> Value:
    """With any initial value where counting it twice changes nothing, as XLA may."""
    x = s.pick((*NUMBERS, "bool", "complex64"))
    axes = s.dimensions(x.rank) if s.coin(0.3) else (s.randrange(x.rank),)
    terms = math.prod(x.shape[d] for d in axes)
    if x.dtype == "bool":
        return Value(s.choice((jnp.any, jnp.all))(x.array, axes))
    if x.dtype in INTEGERS and s.coin():
        function, start = s.choice(((lax.bitwise_or, 0), (lax.bitwise_and, 127), (lax.bitwise_xor, 0), (lax.mul, 1)))
        return Value(lax.reduce(x.array, _constant(start, x), function, axes))
    if x.exact and x.dtype != "complex64" and (s.coin(0.4) or terms > 256):
        if s.smooth or s.coin():
            return x.moved(s.choice((jnp.max, jnp.min))(x.array, axes))
        return x.moved(lax.reduce(x.array, _constant(s.randint(0, 2), x), s.choice((lax.max, lax.min)), axes))
    x = x.addend(terms)
    return x.summed(lax.reduce_sum(x.array, axes), terms)


@op(smooth=False)
def argmax(s: Scope) -> Value:
    x = s.pick(NUMBERS, exact=True)
    return Value(s.choice((lax.argmax, lax.argmin))(x.array, s.randrange(x.rank), "int32"))


@op()
def cumulative(s: Scope) -> Value:
    x = s.pick((*WIDE, "int32"))
    d = s.randrange(x.rank)
    if x.shape[d] > 16:
        return x.moved(lax.neg(x.array))
    x = x.addend(x.shape[d])
    return x.summed(lax.cumsum(x.array, d, s.coin()), x.shape[d])


def _window(s: Scope, x: Value) -> tuple[Any, ...]:
    windowed = s.sample(range(x.rank), min(x.rank, s.randint(1, 2)))
    window = [s.randint(1, min(3, size)) if d in windowed else 1 for d, size in enumerate(x.shape)]
    return window, [s.choice((1, 2, size)) if size > 1 else 1 for size in window], s.choice(("SAME", "VALID"))


@op(2)
def pool(s: Scope) -> Value:
    x = s.pick(FLOATS).addend(9)
    if x.exact and not s.smooth and s.coin(0.2):
        return x.moved(lax.reduce_window(x.array, _constant(1, x), lax.max, *_window(s, x)))
    if x.exact and s.coin():
        return x.moved(lax.reduce_window(x.array, _constant(-np.inf, x), lax.max, *_window(s, x)))
    return x.summed(lax.reduce_window(x.array, _constant(0, x), lax.add, *_window(s, x)), 9)


@op(smooth=False)
def pool_gradient(s: Scope) -> Value:
    x = s.pick(FLOATS, exact=True)
    window = _window(s, x)
    pooled, backward = jax.vjp(lambda a: lax.reduce_window(a, _constant(-np.inf, x), lax.max, *window), x.array)
    return Value(backward(s.fresh(pooled.shape, x.dtype).array)[0], 27)


# Indexing


@op(3)
def gather(s: Scope) -> Value:
    x = s.pick()
    d = s.randrange(x.rank)
    if s.coin(0.3):
        places = s.indices(_with_size(x.shape, d, s.randint(1, 4)), 0, x.shape[d])
        return x.moved(jnp.take_along_axis(x.array, places, d, mode="promise_in_bounds"))
    shape = s.shape(s.randint(1, 2 if x.rank < 4 else 1), MOST_ELEMENTS * x.shape[d] // x.array.size)
    return x.moved(jnp.take(x.array, s.indices(shape, 0, x.shape[d] + 1), d, mode="clip"))


@op(3)
def scatter(s: Scope) -> Value:
    """An index past the end is dropped. Only distinct indices overwrite, as the order is not defined."""
    x = s.pick(NUMBERS)
    d = s.randrange(x.rank)
    kind = s.choice(("add", "add", "set", *(("max", "min") if x.exact and not s.smooth else ())))
    count = min(s.size(), x.shape[d]) if kind == "set" else s.size()
    if kind == "set":
        places = s.argument(lambda rng: rng.permutation(x.shape[d] + 1)[:count].astype(np.int32))
    else:
        places = s.indices((count,), 0, x.shape[d] + 1)
    x, updates = x.addend(2), s.fresh(_with_size(x.shape, d, count), x.dtype)
    write = getattr(x.array.at[(*[slice(None)] * d, places)], kind)
    return Value(write(updates.array, mode="drop", unique_indices=kind == "set"), x.bound + 3 * count, x.exact)


@op()
def points(s: Scope) -> Value:
    """Indexes two dimensions at once."""
    x = s.pick(NUMBERS, ranks=(2, 3)).addend(2)
    count = s.size()
    places = tuple(s.indices((count,), 0, size) for size in x.shape[:2])
    if s.coin():
        return x.moved(x.array.at[places].get(mode="promise_in_bounds"))
    updates = s.fresh((count, *x.shape[2:]), x.dtype)
    return Value(x.array.at[places].add(updates.array), x.bound + 3 * count, x.exact)


# Library


@op(smooth=False)
def sort(s: Scope) -> tuple[Value, ...]:
    """The second operand is not a key. Adding 1 leaves no -0, whose sign depends on the order of a sum."""
    x = s.pick(("float32", "int32", "bfloat16"), exact=True).addend(2)
    keys, y = x.array + _constant(1, x), s.like(x)
    if s.coin():
        values, places = lax.top_k(keys, s.randint(1, min(4, x.shape[-1])))
        return x.summed(values, 2), Value(places)
    keys, carried = lax.sort((keys, y.array), s.randrange(x.rank), is_stable=True)
    return x.summed(keys, 2), y.moved(carried)


@op()
def fft(s: Scope) -> Value:
    x = s.pick(("float32",), ranks=(2, 3, 4)).within(4)
    lengths = x.shape[-s.randint(1, 2) :]
    spectrum = lax.fft(x.array, lax.FftType.RFFT, lengths)
    result = lax.fft(spectrum * 2, lax.FftType.IRFFT, lengths) if s.coin() else lax.real(spectrum)
    return Value(result, 4 * math.prod(lengths), exact=False)


@op(smooth=False)
def linear_algebra(s: Scope) -> Value:
    batch, size = s.shape(s.randint(1, 2), 16), s.randint(2, 4)
    a = s.fresh((*batch, size, size), s.dtype(WIDE), 1).array
    lower = lax.linalg.cholesky(a + 6 * jnp.eye(size, dtype=a.dtype))
    right = s.fresh((*batch, size, s.size()), str(a.dtype)).array
    return Value(lax.linalg.triangular_solve(lower, right, left_side=True, lower=True), 4, exact=False)
