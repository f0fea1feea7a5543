"""Runs the plan of a pipeline for shardplan_jax: each function on its stage's mesh, in the plan's order.

Every process goes through every task and transfer, but compiles only for the stages that it has devices of.
"""

from __future__ import annotations

import collections
import dataclasses
import math
import re
from collections.abc import Sequence
from typing import Any

import jax
import jax.export
import jax.extend.mlir
import jax.numpy as jnp
import numpy as np
from jax.extend.mlir.dialects import stablehlo
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec

__all__ = ["Pieces", "Pipeline"]

Json = dict[str, Any]
Key = tuple[int, int, int]  # a stage, its buffer, and a micro-batch or -1

# A result of no more elements, such as a loss or a random key, is copied to every stage and so to every process.
SMALL = 16
FUNCTION = re.compile(r"^  func\.func public @(\w+)\(.*?(?=^  func\.func |^  sdy\.mesh |^\})", re.MULTILINE | re.DOTALL)


class Pieces(np.lib.mixins.NDArrayOperatorsMixin):  # type: ignore[misc, unused-ignore]
    """A stack of layers that lies on the stages in pieces that no one sharding describes.

    It goes back into the planned function as it is. NumPy joins it, where one process has it all.
    """

    def __init__(self, arrays: Sequence[jax.Array], dimension: int) -> None:
        self.arrays, self.dimension = tuple(arrays), dimension
        self.dtype, self.ndim = arrays[0].dtype, arrays[0].ndim
        self.shape = tuple(
            sum(array.shape[d] for array in arrays) if d == dimension else size
            for d, size in enumerate(arrays[0].shape)
        )
        self.size = math.prod(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return np.concatenate([np.asarray(array, dtype) for array in self.arrays], self.dimension)

    def __jax_array__(self) -> jax.Array:
        return jnp.asarray(np.asarray(self))

    def block_until_ready(self) -> Pieces:
        for array in self.arrays:
            array.block_until_ready()
        return self

    def __repr__(self) -> str:
        return f"Pieces({self.dtype}{list(self.shape)}, in {len(self.arrays)} along dimension {self.dimension})"


@dataclasses.dataclass
class _Call:
    """One task, with the buffers that it reads, frees, writes and sends."""

    function: int
    micro_batch: int
    inputs: list[Key | None]  # None for the number of the micro-batch
    outputs: list[Key]
    sends: list[tuple[Key, Key, NamedSharding]]
    frees: list[Key] = dataclasses.field(default_factory=list)


class Pipeline:
    """Takes the leaves of the arguments, and gives those of the results."""

    def __init__(self, plan: Json, module: str, mesh: Mesh | AbstractMesh, platforms: Sequence[str]) -> None:
        described = plan["pipeline"]
        self._mesh, self._axis = mesh, described["axis"]
        self._meshes = [_mesh_of_stage(mesh, self._axis, stage) for stage in range(len(plan["stages"]))]
        self._shapes = [_described(entry) for entry in plan["inputs"]]
        self._arguments, self._results = _by_position(described["arguments"]), _by_position(described["results"])
        self.functions = {
            function["name"]: self._jit(function, text, platforms)
            for function, text in zip(described["functions"], _modules(module, described["functions"]), strict=True)
        }
        self._jitted = list(self.functions.values())
        self._calls = self._list_calls(described)
        self.in_shardings = [self._whole_sharding(ends) for ends in self._arguments]
        self.out_shardings = [self._whole_sharding(self._everywhere(ends)) for ends in self._results]

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        buffers: dict[Key, jax.Array] = {}
        for position, (argument, ends) in enumerate(zip(arguments, self._arguments, strict=True)):
            for end, array in zip(ends, self._shared_out(position, argument), strict=True):
                buffers[end["stage"], end["buffer"], -1] = array
        for call in self._calls:
            inputs = [np.int32(call.micro_batch) if key is None else buffers[key] for key in call.inputs]
            for key in call.frees:
                del buffers[key]
            buffers.update(zip(call.outputs, self._jitted[call.function](*inputs), strict=True))
            for source, target, sharding in call.sends:
                buffers[target] = jax.device_put(buffers.pop(source), sharding)
        return [self._result(ends, buffers) for ends in self._results]

    def place(self, position: int, argument: Any) -> Any:
        """The argument as the pipeline would return it, so that a call moves nothing."""
        if self.in_shardings[position] is None:
            return self._joined(self._arguments[position], self._shared_out(position, argument))
        return _onto(self._checked(position, argument), self.in_shardings[position], ())

    def _sharding(self, stage: int, port: Json) -> NamedSharding:
        return NamedSharding(self._meshes[stage], _spec(port["spec"]))

    def _jit(self, function: Json, text: str, platforms: Sequence[str]) -> Any:
        """As for any plan, an export of the right signature is given the planned module in place of its own."""
        inputs, outputs, mesh = function["inputs"], function["outputs"], self._meshes[function["stage"]]
        if isinstance(mesh, Mesh) and not mesh.local_devices:
            return lambda *_: [
                jax.make_array_from_single_device_arrays(
                    result.shape, self._sharding(function["stage"], port), [], dtype=result.dtype
                )
                for port, result in zip(outputs, map(_described, outputs), strict=True)
            ]

        def stand_in(*_: jax.Array) -> list[jax.Array]:
            return [jnp.zeros(result.shape, result.dtype) for result in map(_described, outputs)]

        exported = jax.export.export(jax.jit(stand_in, keep_unused=True), platforms=platforms)(*map(_described, inputs))
        serialized = jax.extend.mlir.serialize_portable_artifact(text, stablehlo.get_current_version())
        call = dataclasses.replace(exported, mlir_module_serialized=serialized).call

        def run(*arrays: jax.Array) -> Any:
            return call(*arrays)

        run.__name__ = function["name"]
        return jax.jit(
            run,
            in_shardings=tuple(self._sharding(function["stage"], port) for port in inputs),
            out_shardings=[self._sharding(function["stage"], port) for port in outputs],
            donate_argnums=[i for i, port in enumerate(inputs) if port.get("donated")],
        )

    def _list_calls(self, described: Json) -> list[_Call]:
        functions, sends = described["functions"], collections.defaultdict(list)
        for transfer in described["transfers"]:
            sends[transfer["from"]].append(transfer)
        calls, last_readers = [], {}
        for number, micro_batch in described["tasks"]:
            stage = functions[number]["stage"]
            call = _Call(
                number,
                micro_batch,
                [
                    None if port["scope"] == "counter" else _key(stage, port, micro_batch)
                    for port in functions[number]["inputs"]
                ],
                [_key(stage, port, micro_batch) for port in functions[number]["outputs"]],
                [],
            )
            for transfer in sends[number]:
                receiver = functions[transfer["to"]]["stage"]
                target = _key(receiver, transfer, micro_batch)
                call.sends.append(
                    ((stage, transfer["from_buffer"], target[2]), target, self._sharding(receiver, transfer))
                )
            last_readers.update({key: call for key in call.inputs if key is not None})
            calls.append(call)
        for key, call in last_readers.items():
            call.frees.append(key)
        return calls

    def _checked(self, position: int, argument: Any) -> Any:
        wanted = self._shapes[position]
        if not isinstance(argument, (jax.Array, Pieces)):
            argument = np.asarray(argument, wanted.dtype if np.isscalar(argument) else None)
            argument = argument.astype(jax.dtypes.canonicalize_dtype(argument.dtype), copy=False)
        if isinstance(argument, jax.core.Tracer):
            raise TypeError("a pipeline calls its stages one by one, so it cannot be traced")
        if (argument.shape, argument.dtype) != (wanted.shape, wanted.dtype):
            raise ValueError(
                f"leaf {position} of the arguments is {argument.dtype}{list(argument.shape)}, "
                f"but the plan is for {wanted.dtype}{list(wanted.shape)}"
            )
        return argument

    def _shared_out(self, position: int, argument: Any) -> list[jax.Array]:
        """What each of the stages that take the argument is given."""
        argument, arrays = self._checked(position, argument), []
        for end in self._arguments[position]:
            whole, index = argument, _index_of(end)
            if isinstance(argument, Pieces):
                whole, index = _piece_at(argument, index)
            arrays.append(_onto(whole, self._sharding(end["stage"], end), index))
        return arrays

    def _whole_sharding(self, ends: list[Json]) -> NamedSharding | None:
        """None for a stack whose pieces are not alike, one to a stage."""
        first = ends[0]
        are_alike = all((end["spec"], end["shape"]) == (first["spec"], first["shape"]) for end in ends)
        if "dimension" not in first and len(ends) == 1:
            return self._sharding(first["stage"], first)
        if "dimension" not in first:
            return NamedSharding(self._mesh, _spec(first["spec"] if are_alike else []))
        if not are_alike or [end["stage"] for end in ends] != list(range(len(self._meshes))):
            return None
        if len({end["start"] for end in ends}) < len(ends):
            return None
        spec = [[self._axis, *axes] if d == first["dimension"] else axes for d, axes in enumerate(first["spec"])]
        return NamedSharding(self._mesh, _spec(spec))

    def _everywhere(self, ends: list[Json]) -> list[Json]:
        if "dimension" in ends[0] or _described(ends[0]).size > SMALL:
            return ends
        return [{**ends[0], "stage": stage} for stage in range(len(self._meshes))]

    def _result(self, ends: list[Json], buffers: dict[Key, jax.Array]) -> Any:
        arrays = [buffers[end["stage"], end["buffer"], -1] for end in ends]
        copies = self._everywhere(ends)
        if len(copies) > len(ends):
            arrays = [
                arrays[0]
                if end["stage"] == ends[0]["stage"]
                else jax.device_put(arrays[0], self._sharding(end["stage"], end))
                for end in copies
            ]
        return self._joined(copies, arrays)

    def _joined(self, ends: list[Json], arrays: list[jax.Array]) -> Any:
        sharding = self._whole_sharding(ends)
        if len(ends) == 1:
            return arrays[0]
        shape = arrays[0].shape
        if "dimension" in ends[0]:
            distinct = {end["start"]: array for end, array in zip(ends, arrays, strict=True)}
            pieces = Pieces(list(distinct.values()), ends[0]["dimension"])
            if sharding is None:
                return pieces
            shape = pieces.shape
        shards = [shard.data for array in arrays for shard in array.addressable_shards]
        return jax.make_array_from_single_device_arrays(shape, sharding, shards, dtype=arrays[0].dtype)


def _mesh_of_stage(mesh: Mesh | AbstractMesh, axis: str, stage: int) -> Mesh | AbstractMesh:
    """JAX takes no mesh without axes, so a stage of one device keeps the stages' own."""
    sizes = {name: size for name, size in mesh.shape.items() if name != axis} or {axis: 1}
    if isinstance(mesh, AbstractMesh):
        return AbstractMesh(tuple(sizes.values()), tuple(sizes))
    return Mesh(mesh.devices.take([stage], mesh.axis_names.index(axis)).reshape(*sizes.values()), tuple(sizes))


def _spec(axes: list[list[str]]) -> PartitionSpec:
    return PartitionSpec(*(tuple(names) or None for names in axes))


def _described(entry: Json) -> jax.ShapeDtypeStruct:
    """From HLO's "bf16[8,128]"."""
    name, sizes = entry["shape"].rstrip("]").split("[")
    kinds = {"pred": "bool", "bf": "bfloat", "f": "float", "s": "int", "u": "uint", "c": "complex"}
    parts = re.fullmatch(r"([a-z]+)(\d*)(.*)", name)
    if not parts or parts[1] not in kinds:
        raise ValueError(f"'{entry.get('value')}' is of type {name}, which cannot pass between a stage's functions")
    dtype = jnp.dtype(kinds[parts[1]] + parts[2] + (f"_{parts[3]}" if parts[3] else ""))
    return jax.ShapeDtypeStruct([int(size) for size in sizes.split(",") if size], dtype)


def _key(stage: int, port: Json, micro_batch: int) -> Key:
    return stage, port["buffer"], micro_batch if port["scope"] == "micro_batch" else -1


def _by_position(ends: list[Json]) -> list[list[Json]]:
    groups = collections.defaultdict(list)
    for end in sorted(ends, key=lambda end: (end.get("start", 0), end["stage"])):
        groups[end["position"]].append(end)
    return [groups[position] for position in range(len(groups))]


def _modules(module: str, functions: list[Json]) -> list[str]:
    """For each function, the module with that one as its main, and without the others."""
    found = list(FUNCTION.finditer(module))
    head, tail = module[: found[0].start()], module[found[-1].end() :]
    texts = {match[1]: match[0].replace(f"@{match[1]}(", "@main(", 1) for match in found}
    return [head + texts[function["name"]] + tail for function in functions]


def _index_of(end: Json) -> tuple[slice, ...]:
    return (slice(None),) * end["dimension"] + (slice(end["start"], end["limit"]),) if "dimension" in end else ()


def _piece_at(pieces: Pieces, index: tuple[slice, ...]) -> tuple[Any, tuple[slice, ...]]:
    """The piece that is just this part of the stack; or else, as after another plan, the whole and the index."""
    start = 0
    for array in pieces.arrays:
        limit = start + array.shape[pieces.dimension]
        if len(index) == pieces.dimension + 1 and index[-1] == slice(start, limit):
            return array, ()
        start = limit
    return np.asarray(pieces), index


def _bounds(index: Sequence[slice], shape: Sequence[int]) -> list[tuple[int, int]]:
    return [(index[d] if d < len(index) else slice(None)).indices(size)[:2] for d, size in enumerate(shape)]


def _is_in_place(array: jax.Array, sharding: NamedSharding, bounds: list[tuple[int, int]]) -> bool:
    """Whether each device has just what it needs of that part of the array."""
    held, shape = array.sharding.devices_indices_map(array.shape), tuple(limit - start for start, limit in bounds)
    return all(
        device in held
        and _bounds(held[device], array.shape)
        == [(a + start, b + start) for (a, b), (start, _) in zip(_bounds(index, shape), bounds, strict=True)]
        for device, index in sharding.devices_indices_map(shape).items()
    )


def _onto(array: Any, sharding: NamedSharding, index: tuple[slice, ...]) -> jax.Array:
    """array[index] with this sharding, and without a copy where the devices have it already."""
    if isinstance(array, jax.Array):
        if not index and array.sharding == sharding:
            return array
        bounds = _bounds(index, array.shape)
        if _is_in_place(array, sharding, bounds):
            shards = [shard.data for shard in array.addressable_shards if shard.device in sharding.device_set]
            shape = tuple(limit - start for start, limit in bounds)
            return jax.make_array_from_single_device_arrays(shape, sharding, shards, dtype=array.dtype)
        is_everywhere = (
            array.is_fully_replicated and len({d.process_index for d in array.devices()}) == jax.process_count()
        )
        is_local = isinstance(array.sharding, jax.sharding.SingleDeviceSharding) and array.is_fully_addressable
        if jax.process_count() == 1 or not (is_everywhere or is_local):
            moved: jax.Array = jax.device_put(array[index] if index else array, sharding)
            return moved
    part = np.asarray(array)[index]
    return jax.make_array_from_callback(part.shape, sharding, lambda where: part[where], dtype=part.dtype)
