"""Runs a JAX function under a plan of shardplan's. See shardplan-jax(7)."""

from __future__ import annotations

import dataclasses
import functools
import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.core
import jax.export
import jax.extend.core
import jax.extend.mlir
from jax.experimental.custom_partitioning import custom_partitioning_p
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec

__all__ = ["Planned", "ShardplanError", "parallelize"]

Tree = Any
Json = dict[str, Any]

_HOST = "pinned_host"
_BUDGET_STEP = 2**26  # so that hosts whose devices differ by a little still make the same plan
# jax.export lets through only the calls that later versions are sure to run, but this export is run at once.
_KERNELS = (
    "__op$block_scaled_dot",
    *(
        f"__cudnn$fmha{bias}Softmax{dropout}{backward}{f8}"
        for bias in ("", "ScaleBias")
        for dropout in ("", "Dropout")
        for backward in ("", "Backward")
        for f8 in ("", "F8")
    ),
)


class ShardplanError(RuntimeError):
    """shardplan gave no plan. The message is its own, and `status` is its exit status."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


@dataclasses.dataclass(frozen=True)
class Planned:
    """A function that runs a plan. Call it as the original."""

    jitted: Any  # a jax.jit, for its `lower` and `trace`
    in_shardings: tuple[Tree, ...]  # NamedShardings, a tree for each argument
    out_shardings: Tree
    plan_text: str = dataclasses.field(repr=False)
    module: str = dataclasses.field(repr=False)  # the StableHLO that runs
    graph: str = dataclasses.field(repr=False, default="")  # the StableHLO that was planned

    def __call__(self, *arguments: Tree) -> Tree:
        return self.jitted(*arguments)

    @property
    def plan(self) -> Json:
        """The plan's JSON, as shardplan-plan(5) describes it."""
        plan: Json = json.loads(self.plan_text)
        return plan

    def place(self, *arguments: Tree) -> tuple[Tree, ...]:
        """Moves the first arguments, or all, to where the plan wants them."""
        return tuple(jax.device_put(arguments, self.in_shardings[: len(arguments)]))

    def save(self, path: str | os.PathLike[str], graph: str | os.PathLike[str] | None = None) -> None:
        """Stores the plan, for review and for `parallelize(..., plan=path)`, and its graph, for `shardplan check`.

        By default the graph of step.json is step.json.graph.
        """
        Path(graph or f"{os.fspath(path)}.graph").write_text(self.graph, encoding="utf-8")
        Path(path).write_text(self.plan_text, encoding="utf-8")


@dataclasses.dataclass(frozen=True)
class _PipelineCall:
    """Stands where another plan has its jax.jit. `functions` has one for each of the stages' functions, by name."""

    pipeline: Any
    arguments: tuple[Tree, ...]
    results: Tree

    @property
    def functions(self) -> Mapping[str, Any]:
        return dict(self.pipeline.functions)

    def __call__(self, *given: Tree) -> Tree:
        returned = jax.tree.structure(self.results).unflatten(self.pipeline(self._bits(given, self.arguments)))
        return _wrap_keys(returned, self.results)

    def place(self, given: tuple[Tree, ...]) -> tuple[Tree, ...]:
        like = self.arguments[: len(given)]
        placed = [self.pipeline.place(position, leaf) for position, leaf in enumerate(self._bits(given, like))]
        return tuple(_wrap_keys(jax.tree.structure(like).unflatten(placed), like))

    @staticmethod
    def _bits(given: Tree, like: Tree) -> list[Any]:
        bits = jax.tree.map(lambda model, leaf: jax.random.key_data(leaf) if _is_key(model) else leaf, like, given)
        return list(jax.tree.leaves(bits))


class _PlannedPipeline(Planned):
    def place(self, *arguments: Tree) -> tuple[Tree, ...]:
        placed: tuple[Tree, ...] = self.jitted.place(arguments)
        return placed


def parallelize(
    function: Callable[..., Tree],
    *examples: Tree,
    mesh: Mesh | AbstractMesh,
    donate_argnums: int | Sequence[int] = (),
    feedback: Mapping[int, int] | None = None,
    options: Sequence[str] = (),
    plan: str | os.PathLike[str] | None = None,
    like: Planned | str | os.PathLike[str] | None = None,
    platform: str | None = None,
    custom_calls: Sequence[str] = (),
) -> Planned:
    """Plans `function` for arguments of the examples' shapes and types, wherever the examples are placed.

    feedback: for each element of the result that is passed back in, the position of that argument. By
        default, each part of the result is paired with an argument of the same tree structure and shapes.
    options: words for shardplan's command line, such as ["--profile", "h100", "--memory-budget", "70GiB"].
        The default budget is what JAX may allocate on the mesh's devices.
    plan: a stored plan to check and run, in place of solving.
    like: another planned function, or a stored plan, whose arguments' shardings this one is to share.
    platform: "cpu", "cuda" or "tpu"; by default that of the mesh's devices.
    custom_calls: FFI targets that jax.export is to let through.
    """
    if plan is not None and (options or like is not None):
        raise ValueError("a stored plan carries its own options")
    donated = (donate_argnums,) if isinstance(donate_argnums, int) else tuple(donate_argnums)
    mesh = _with_auto_axes(mesh)
    arguments = jax.tree.map(_unplaced, examples)
    on_host = [_is_on_host(leaf) for leaf in jax.tree.leaves(examples)]
    exported, results = _export(function, arguments, on_host, mesh, donated, _platform(platform, mesh), custom_calls)
    ties = list(
        _ties_by_structure(arguments, results, donated) if feedback is None else _ties(arguments, results, feedback)
    )
    to_host = [aval.memory_space == jax.memory.Space.Host for aval in exported.out_avals]
    for out, parameter in ties:
        to_host[out] |= on_host[parameter]
    with tempfile.TemporaryDirectory(prefix="shardplan.") as folder:
        graph, stored = Path(folder, "program.mlir"), Path(plan or Path(folder, "plan.json")).absolute()
        graph_text = _with_memory_kinds(exported.mlir_module(), on_host, to_host)
        graph.write_text(graph_text, encoding="utf-8")
        if plan is None:
            flags = [_mesh_flag(mesh), *(f"--tie={out}={parameter}" for out, parameter in ties), *_key_pins(arguments)]
            flags += _like_flags(like, Path(folder, "like.json")) + _budget_flags(mesh)
            _, messages = _shardplan("plan", str(graph), *flags, *options, "-o", str(stored))
            if messages:
                warnings.warn(messages, stacklevel=2)
        module, remarks = _shardplan("apply", str(graph), str(stored), "--emit=stablehlo")
        for line in remarks.splitlines():
            if line.endswith("[partial-between-functions]"):
                warnings.warn(line, stacklevel=2)
        plan_text = stored.read_text(encoding="utf-8")
        if plan is not None and "pipeline" in json.loads(plan_text):
            # The buffers between the functions are numbered by the release that writes the module.
            plan_text, _ = _shardplan("apply", str(graph), str(stored))

    chosen = json.loads(plan_text)
    _check_mesh(chosen, mesh)
    if "pipeline" in chosen:
        import shardplan_jax_pipeline  # only here, so that this file alone serves all other plans

        pipeline = shardplan_jax_pipeline.Pipeline(chosen, module, mesh, exported.platforms)
        return _PlannedPipeline(
            _PipelineCall(pipeline, arguments, results),
            jax.tree.structure(arguments).unflatten(pipeline.in_shardings),
            jax.tree.structure(results).unflatten(pipeline.out_shardings),
            plan_text,
            module,
            graph_text,
        )
    in_shardings = _shardings(chosen["inputs"], arguments, on_host, mesh)
    out_shardings = _shardings(chosen["outputs"], results, to_host, mesh)
    serialized = jax.extend.mlir.serialize_portable_artifact(module, stablehlo.get_current_version())
    call = dataclasses.replace(exported, mlir_module_serialized=serialized).call

    @functools.wraps(function)
    def run(*given: Tree) -> Tree:
        return _wrap_keys(call(*_unwrap_keys(given)), results)

    jitted = jax.jit(run, in_shardings=in_shardings, out_shardings=out_shardings, donate_argnums=donated)
    return Planned(jitted, in_shardings, out_shardings, plan_text, module, graph_text)


def _with_auto_axes(mesh: Mesh | AbstractMesh) -> Mesh | AbstractMesh:
    """Under explicit axes, which jax.make_mesh gives, JAX would pin every value as replicated."""
    if isinstance(mesh, AbstractMesh):
        return AbstractMesh(mesh.axis_sizes, mesh.axis_names)
    return Mesh(mesh.devices, mesh.axis_names)


def _unplaced(example: Any) -> jax.ShapeDtypeStruct:
    """An example's present sharding would read as a pin."""
    described = jax.typeof(example)
    return jax.ShapeDtypeStruct(described.shape, described.dtype, weak_type=described.weak_type)


# An exported function that takes or gives typed keys cannot be called on a mesh, so their bits cross instead.


def _is_key(leaf: Any) -> bool:
    return bool(jax.dtypes.issubdtype(jax.typeof(leaf).dtype, jax.dtypes.prng_key))


def _unwrap_keys(tree: Tree) -> Tree:
    return jax.tree.map(lambda leaf: jax.random.key_data(leaf) if _is_key(leaf) else leaf, tree)


def _wrap_keys(tree: Tree, like: Tree) -> Tree:
    def wrap(leaf: Any, model: Any) -> Any:
        return jax.random.wrap_key_data(leaf, impl=_key_kind(model)) if _is_key(model) else leaf

    return jax.tree.map(wrap, tree, like)


def _key_kind(key: jax.ShapeDtypeStruct) -> Any:
    kinds = []
    jax.eval_shape(lambda traced: kinds.append(jax.random.key_impl(traced)), key)
    return kinds[0]


def _key_pins(arguments: Tree) -> Iterator[str]:
    """The bits of one key stay together."""
    for position, leaf in enumerate(jax.tree.leaves(arguments)):
        if _is_key(leaf):
            bits_rank = jax.eval_shape(jax.random.key_data, leaf).ndim - leaf.ndim
            yield f"--pin=arg{position}=[{','.join('?' * leaf.ndim + '-' * bits_rank)}]"


def _export(
    function: Callable[..., Tree],
    arguments: tuple[Tree, ...],
    on_host: list[bool],
    mesh: Mesh | AbstractMesh,
    donated: tuple[int, ...],
    platform: str | None,
    custom_calls: Sequence[str],
) -> tuple[jax.export.Exported, Tree]:
    """The export, and the shapes and types of the function's own results."""
    results = []

    @functools.wraps(function)  # so that labels have the names of its parameters
    def on_bits(*given: Tree) -> Tree:
        returned = function(*_wrap_keys(given, arguments))
        results.append(jax.tree.map(_unplaced, returned))
        return _unwrap_keys(returned)

    exporter = jax.export.export(
        jax.jit(on_bits, keep_unused=True, donate_argnums=donated),
        platforms=[platform] if platform else None,
        disabled_checks=[jax.export.DisabledSafetyCheck.custom_call(target) for target in (*_KERNELS, *custom_calls)],
        _override_lowering_rules=((custom_partitioning_p, _lower_unpartitioned),),
    )
    leaves, structure = jax.tree.flatten(jax.tree.map(_unplaced, jax.eval_shape(_unwrap_keys, arguments)))
    leaves = [_in_host_memory(leaf) if is_on_host else leaf for leaf, is_on_host in zip(leaves, on_host, strict=True)]
    with jax.set_mesh(mesh) if isinstance(mesh, Mesh) else jax.sharding.use_abstract_mesh(mesh):
        return exporter(*structure.unflatten(leaves)), results[0]


def _lower_unpartitioned(context: Any, *values: Any, call: Any, **unused: Any) -> Any:
    """A partitioner's callback cannot be exported. The plan splits the function's own ops and kernels instead."""
    return mlir.lower_fun(jax.extend.core.jaxpr_as_fun(call), multiple_results=True)(context, *values)


def _platform(given: str | None, mesh: Mesh | AbstractMesh) -> str | None:
    """None is JAX's default. A GPU does not say whose it is, but it is then the default."""
    if given is not None:
        return given
    if isinstance(mesh, Mesh):
        return None if mesh.devices.flat[0].platform == "gpu" else str(mesh.devices.flat[0].platform)
    if jax.default_backend() == "cpu":
        warnings.warn(
            "an AbstractMesh has no platform, so this plans the program as JAX lowers it for CPUs, which expands "
            'ragged dots and has no fused kernels; give platform="cuda", "tpu" or "cpu"',
            stacklevel=3,
        )
    return None


def _budget_flags(mesh: Mesh | AbstractMesh) -> list[str]:
    """A later --memory-budget overrides this. CPUs state no limit."""
    devices = mesh.local_devices if isinstance(mesh, Mesh) else []
    limit = min(((device.memory_stats() or {}).get("bytes_limit", 0) for device in devices), default=0)
    return [f"--memory-budget={limit - limit % _BUDGET_STEP}"] if limit >= _BUDGET_STEP else []


def _is_on_host(example: Any) -> bool:
    return getattr(getattr(example, "sharding", None), "memory_kind", None) == _HOST


def _in_host_memory(leaf: jax.ShapeDtypeStruct) -> Any:
    """A ShapeDtypeStruct can say this only with a sharding, which would read as a pin."""
    return jax.core.ShapedArray(leaf.shape, leaf.dtype, leaf.weak_type, memory_space=jax.memory.Space.Host)


def _with_memory_kinds(text: str, on_host: list[bool], to_host: list[bool]) -> str:
    """Marks the arguments and results that are in host memory, as jax.jit does."""
    if not any(on_host + to_host):
        return text
    with mlir.make_ir_context():
        module = ir.Module.parse(text)
        main = ir.SymbolTable(module.operation)["main"]
        for key, hosts in (("arg_attrs", on_host), ("res_attrs", to_host)):
            lists = main.attributes[key] if key in main.attributes else [()] * len(hosts)
            ports = [{entry.name: entry.attr for entry in entries} for entries in lists]
            for port, is_host in zip(ports, hosts, strict=True):
                port |= {"mhlo.memory_kind": ir.StringAttr.get(_HOST)} if is_host else {}
            main.attributes[key] = ir.ArrayAttr.get([ir.DictAttr.get(port) for port in ports])
        return str(module.operation.get_asm(enable_debug_info=True))


@dataclasses.dataclass(frozen=True)
class _Part:
    """A subtree of the arguments or of the results."""

    tree: Tree
    first: int  # the position of its first leaf

    @property
    def positions(self) -> range:
        return range(self.first, self.first + len(jax.tree.leaves(self.tree)))

    @functools.cached_property
    def form(self) -> tuple[Any, tuple[Any, ...]]:
        leaves, structure = jax.tree.flatten(self.tree)
        return structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves)

    def children(self) -> list[_Part]:
        if isinstance(self.tree, jax.ShapeDtypeStruct):
            return []
        parts: list[_Part] = []
        for child in jax.tree.leaves(self.tree, is_leaf=lambda node: node is not self.tree):
            parts.append(_Part(child, parts[-1].positions.stop if parts else self.first))
        return parts


def _ties(arguments: Tree, results: Tree, feedback: Mapping[int, int]) -> Iterator[tuple[int, int]]:
    returned = _Part(results, 0).children() if isinstance(results, (tuple, list)) else [_Part(results, 0)]
    taken = _Part(arguments, 0).children()
    for result, argument in feedback.items():
        if not (0 <= result < len(returned) and 0 <= argument < len(taken)):
            raise ValueError(
                f"feedback has {result}: {argument}, for {len(returned)} results and {len(taken)} arguments"
            )
        if returned[result].form != taken[argument].form:
            raise ValueError(f"result {result} has not the structure, shapes and types of argument {argument}")
        yield from zip(returned[result].positions, taken[argument].positions, strict=True)


def _ties_by_structure(arguments: Tree, results: Tree, donated: Sequence[int]) -> Iterator[tuple[int, int]]:
    """A result that is passed back in needs its argument's spec, or JAX refuses the second step.

    The largest parts of the result are paired first, in order. Donated arguments are tried before the others,
    and whole arguments before the containers within them.
    """
    whole = _Part(arguments, 0).children()
    candidates = [whole[i] for i in sorted(range(len(whole)), key=lambda i: i not in donated)]
    for candidate in candidates:  # which grows
        candidates += [child for child in candidate.children() if child.children()]
    free = set(_Part(arguments, 0).positions)
    parts = [_Part(results, 0)]
    for part in parts:  # which grows too
        match = next((c for c in candidates if c.form == part.form and free.issuperset(c.positions)), None)
        if match is None:
            parts += part.children()
        else:
            free.difference_update(match.positions)
            yield from zip(part.positions, match.positions, strict=True)


def _like_flags(like: Planned | str | os.PathLike[str] | None, scratch: Path) -> list[str]:
    if isinstance(like, Planned):
        scratch.write_text(like.plan_text, encoding="utf-8")
        like = scratch
    return [] if like is None else [f"--like={Path(like).absolute()}"]


def _mesh_flag(mesh: Mesh | AbstractMesh) -> str:
    return "--mesh=" + ",".join(f"{name}={size}" for name, size in mesh.shape.items())


def _check_mesh(plan: Json, mesh: Mesh | AbstractMesh) -> None:
    planned = [(axis["name"], axis["size"]) for axis in plan["mesh"]]
    if planned != list(mesh.shape.items()):
        raise ValueError(f"the plan is for the mesh {dict(planned)}, not for {dict(mesh.shape)}")


def _shardings(entries: list[Json], like: Tree, on_host: list[bool], mesh: Mesh | AbstractMesh) -> Tree:
    """A key has fewer dimensions than its bits, which the plan describes."""
    leaves, structure = jax.tree.flatten(like)
    specs = [
        PartitionSpec(*(tuple(axes) or None for axes in entry["spec"][: leaf.ndim]))
        for entry, leaf in zip(entries, leaves, strict=True)
    ]
    return structure.unflatten(
        [NamedSharding(mesh, spec, memory_kind=_HOST if host else None) for spec, host in zip(specs, on_host)]
    )


def _shardplan(*words: str) -> tuple[str, str]:
    """Its output and its warnings."""
    packaged = Path(__file__).parent / "shardplan_program" / "shardplan"
    program = os.environ.get("SHARDPLAN") or (str(packaged) if packaged.exists() else "shardplan")
    try:
        done = subprocess.run([program, *words], capture_output=True, encoding="utf-8", check=False)
    except FileNotFoundError:
        raise FileNotFoundError(f"cannot run {program}: put it on the PATH, or set SHARDPLAN to its path") from None
    if done.returncode:
        raise ShardplanError(done.stderr.strip() or done.stdout.strip(), done.returncode)
    return done.stdout, done.stderr.strip()
