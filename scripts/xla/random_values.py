"""The arrays of a random program, and the arguments that it asks for as it is traced.

Floats hold small whole numbers, and each value has a bound, so that sums are exact in any order and any type.
A plan must then give the same bits, and comparisons, sorts and indices cannot be tipped by rounding.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

Array = Any
Shape = tuple[int, ...]

SIZES = (1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 8, 8, 9, 12, 16)
MOST_ELEMENTS = 1536
WIDE = ("float32", "float64")
FLOATS = (*WIDE, "float16", "bfloat16")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32")
NUMBERS = (*FLOATS, *INTEGERS)
TYPES = (*NUMBERS, "bool", "complex64", "float8_e4m3fn")
ARGUMENT_BOUND = 3

# Up to here a type holds every whole number. Integers wrap round, which is exact too.
_ROOM = {"float8_e4m3fn": 16, "bfloat16": 256, "float16": 2048, **dict.fromkeys((*WIDE, "complex64"), 2**20)}


@dataclass(frozen=True, eq=False)
class Value:
    array: Array
    bound: float = ARGUMENT_BOUND  # on the magnitude of a float
    exact: bool = True  # otherwise its type is f32 or wider, and only continuous functions may read it

    @property
    def shape(self) -> Shape:
        return tuple(self.array.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> str:
        return str(self.array.dtype)

    def moved(self, array: Array, *others: Value) -> Value:
        """An array of elements of this value and the others, and of small constants."""
        values = (self, *others)
        return Value(array, max(ARGUMENT_BOUND, *(v.bound for v in values)), all(v.exact for v in values))

    def within(self, bound: float) -> Value:
        """A value no larger than that, which still depends on every element."""
        if self.bound <= bound or self.dtype not in _ROOM:
            return self
        if not self.exact or self.dtype == "complex64":
            return Value(self.array * np.asarray(1 / self.bound, self.array.dtype), 1, exact=False)
        modulus = max(2, min(5, int(bound)))
        return replace(self, array=lax.rem(self.array, np.asarray(modulus, self.array.dtype)), bound=modulus - 1)

    def addend(self, terms: int) -> Value:
        """A value of which so many elements can be added exactly."""
        return self.within(_ROOM.get(self.dtype, math.inf) / max(terms, 1))

    def summed(self, array: Array, terms: float, *others: Value) -> Value:
        return Value(array, self.bound * max(terms, 1), all(v.exact for v in (self, *others)))


@dataclass
class Arguments:
    """A first trace collects the examples, by keys that the seed repeats. A second is given their tracers."""

    examples: dict[int, np.ndarray] = field(default_factory=dict)
    traced: dict[int, Array] = field(default_factory=dict)

    def get(self, key: int) -> Array:
        return self.traced[key] if key in self.traced else jnp.zeros_like(self.examples[key])


class Scope(random.Random):
    """The values that ops may read. JAX may trace a body twice, so each has a scope and a seed of its own."""

    def __init__(self, seed: int, arguments: Arguments, values: Sequence[Value] = (), smooth: bool = False) -> None:
        super().__init__(seed)
        self.arguments = arguments
        self.values = list(values)
        self.unread = list(values)
        self.smooth = smooth  # under a gradient, where only f32 and f64 are used

    def coin(self, chance: float = 0.5) -> bool:
        return self.random() < chance

    def size(self) -> int:
        return self.choice(SIZES)

    def shape(self, rank: int, most: int = MOST_ELEMENTS) -> Shape:
        while math.prod(shape := tuple(self.size() for _ in range(rank))) > max(most, 2**rank):
            pass
        return shape

    def dimensions(self, rank: int, least: int = 1) -> tuple[int, ...]:
        return tuple(sorted(self.sample(range(rank), self.randint(min(least, rank), rank))))

    def dtype(self, types: Sequence[str]) -> str:
        if "float32" in types and (self.smooth or self.coin(0.4)):
            return "float32"
        return self.choice(types)

    def argument(self, make: Callable[[np.random.Generator], Any]) -> Array:
        key = self.getrandbits(62)
        if key not in self.arguments.examples:
            self.arguments.examples[key] = np.asarray(make(np.random.default_rng(key)))
        return self.arguments.get(key)

    def fresh(self, shape: Sequence[int], dtype: str, bound: int = ARGUMENT_BOUND) -> Value:
        low, high = (0, 1) if dtype == "bool" else (0, 200) if dtype[0] == "u" else (-bound, bound)
        return Value(self.argument(lambda rng: rng.integers(low, high + 1, shape).astype(jnp.dtype(dtype))), bound)

    def indices(self, shape: Sequence[int], low: int, end: int) -> Array:
        return self.argument(lambda rng: rng.integers(low, end, shape, np.int32))

    def add(self, *values: Value) -> None:
        self.values += values
        self.unread += values

    def _read(self, suits: Callable[[Value], bool]) -> Value | None:
        """Mostly the newest, which makes chains."""
        found = [value for value in self.values if suits(value)]
        if not found:
            return None
        value = found[-1] if self.coin(0.7) else self.choice(found)
        self.unread = [other for other in self.unread if other is not value]
        return value

    def pick(
        self, types: Sequence[str] = TYPES, ranks: Sequence[int] = (1, 2, 2, 3, 3, 4), exact: bool = False
    ) -> Value:
        found = self._read(
            lambda v: v.dtype in types and v.rank in ranks and (v.exact or not exact) and v.array.size <= MOST_ELEMENTS
        )
        return found or self.fresh(self.shape(self.choice(ranks)), self.dtype(types))

    def like(self, model: Value, exact: bool = False) -> Value:
        """Another value of its shape and type."""
        found = self._read(
            lambda v: v is not model and (v.shape, v.dtype) == (model.shape, model.dtype) and (v.exact or not exact)
        )
        return found or self.fresh(model.shape, model.dtype)
