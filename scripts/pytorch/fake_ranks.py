"""Runs one rank of a large mesh on tensors without data, and counts what it does."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch.distributed as dist
import transformers
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.distributed._tools.mem_tracker import MemTracker
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import DTensor
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry, sdpa_backward_flop_count, sdpa_flop_count

import shardplan_torch

aten = torch.ops.aten
COLLECTIVES = {
    "all_reduce": "all-reduce",
    "all_gather_into_tensor": "all-gather",
    "reduce_scatter_tensor": "reduce-scatter",
    "all_to_all_single": "all-to-all",
}
LLAMAS = {
    "8B": {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32, "num_attention_heads": 32},
    "70B": {"hidden_size": 8192, "intermediate_size": 28672, "num_hidden_layers": 80, "num_attention_heads": 64},
}


def llama(size: str, batch: int, sequence: int, **changes: Any) -> tuple[torch.nn.Module, dict[str, torch.Tensor]]:
    """Llama 3 and a batch, on the meta device."""
    settings = LLAMAS[size] | {"vocab_size": 128256, "num_key_value_heads": 8, "use_cache": False} | changes
    with torch.device("meta"):
        tokens = torch.zeros(batch, sequence, dtype=torch.int64)
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**settings))
    return model, {"input_ids": tokens, "labels": tokens}


@contextlib.contextmanager
def fake_mesh(sizes: Sequence[int], rank: int = 0) -> Iterator[DeviceMesh]:
    dist.init_process_group("fake", rank=rank, world_size=math.prod(sizes), store=FakeStore())
    try:
        yield init_device_mesh("cpu", tuple(sizes), mesh_dim_names=tuple("xyz"[: len(sizes)]))
    finally:
        dist.destroy_process_group()


@dataclasses.dataclass
class Figures:
    collectives: dict[str, tuple[int, int]]  # by kind, how many and their bytes
    flops: float
    peak_bytes: int

    @staticmethod
    def of_plan(plan: dict[str, Any]) -> Figures:
        cost = plan["cost"]
        kinds = {kind: (each["count"], each["payload_bytes"]) for kind, each in cost["collectives"].items()}
        used = {kind: totals for kind, totals in kinds.items() if totals[0]}
        return Figures(used, cost["flops_per_device"], cost["peak_memory_bytes"])


class Counter(TorchDispatchMode):  # type: ignore[misc]
    """By PyTorch's own formulas, but causal attention does half the work."""

    def __init__(self) -> None:
        super().__init__()
        self.payloads: dict[str, list[int]] = collections.defaultdict(list)
        self.flops = 0.0
        self.overlapped: list[str] = []  # the kinds of the collectives beside which something was computed
        self._kernels = 0
        self._under_way: dict[int, tuple[str, int]] = {}  # by the id of a result: its kind, and the kernels before it

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if DTensor in types:
            return NotImplemented
        made, name = op(*args, **(kwargs or {})), op.overloadpacket.__name__
        if name in COLLECTIVES:
            kind = "collective-permute" if name == "all_to_all_single" and 0 in args[1] else COLLECTIVES[name]
            self.payloads[kind].append(max(args[0].nbytes, made.nbytes))
            self._under_way[id(made)] = kind, self._kernels
        elif name == "wait_tensor":
            kind, kernels = self._under_way.pop(id(args[0]))
            self.overlapped += [kind] * (self._kernels > kernels)
        elif op is aten._scaled_dot_product_flash_attention_for_cpu.default:
            self.flops += sdpa_flop_count(*(t.shape for t in args[:3])) / (2 if args[4:] and args[4] else 1)
        elif op is aten._scaled_dot_product_flash_attention_for_cpu_backward.default:
            self.flops += sdpa_backward_flop_count(*(t.shape for t in args[:4])) / (2 if args[7] else 1)
        elif op.overloadpacket in flop_registry:
            self.flops += flop_registry[op.overloadpacket](*args, **(kwargs or {}), out_val=made)
        self._kernels += op.namespace == "aten" and not op.is_view
        return made


def measure(
    model: torch.nn.Module, batch: dict[str, torch.Tensor], mesh: DeviceMesh, **settings: Any
) -> tuple[dict[str, Any], Figures, list[str]]:
    """The plan, and the figures and the overlapped collectives of a step with AdamW, other than the first."""
    with FakeTensorMode(allow_non_fake_inputs=True):
        planned = shardplan_torch.parallelize(model, kwargs=batch, mesh=mesh, **settings)
        batch = {name: torch.zeros(t.shape, dtype=t.dtype) for name, t in batch.items()}
        optimizer = torch.optim.AdamW(planned.parameters())
        for weight in planned.parameters():
            optimizer.state[weight] = {"exp_avg": torch.zeros_like(weight), "exp_avg_sq": torch.zeros_like(weight)}
        tracker = MemTracker()
        tracker.track_external(planned, optimizer, *batch.values())
        with tracker, Counter() as counter:
            output = planned(**batch)
            output.loss.backward()
    [peak] = [device["Total"] for device in tracker.get_tracker_snapshot("peak").values() if device["Total"]]
    collectives = {kind: (len(sizes), sum(sizes)) for kind, sizes in counter.payloads.items()}
    return planned.plan, Figures(collectives, counter.flops, peak), counter.overlapped
