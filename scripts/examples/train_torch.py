"""Trains a small language model under a plan: torchrun --nproc-per-node 4 train_torch.py"""

import os

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Shard

import shardplan_torch

WORDS, WIDTH = 256, 128


class Model(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH)
        self.layer = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout=0.0, batch_first=True)
        self.head = nn.Linear(WIDTH, WORDS)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        mask = nn.Transformer.generate_square_subsequent_mask(tokens.shape[1] - 1, tokens.device)
        logits = self.head(self.layer(self.embedding(tokens[:, :-1]), mask, is_causal=True))
        return nn.functional.cross_entropy(logits.mT, tokens[:, 1:])


device = "cuda" if torch.cuda.is_available() else "cpu"
mesh = init_device_mesh(device, (int(os.environ["WORLD_SIZE"]) // 2, 2), mesh_dim_names=("data", "model"))
torch.manual_seed(dist.get_rank())


def next_batch() -> DTensor:
    """Each rank makes its own four sequences, which count upwards."""
    own = (torch.randint(WORDS, (4, 1)) + torch.arange(33)) % WORDS
    return DTensor.from_local(own.to(device), mesh, [Shard(0), Shard(0)])


with torch.device("meta"):
    model = Model()
options = ["--profile", "a100", "--memory-budget", "3MiB"]
model = shardplan_torch.parallelize(model, next_batch(), mesh=mesh, options=options)
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
for _ in range(10):
    loss = model(next_batch())
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    if dist.get_rank() == 0:
        print(loss.item())
dist.destroy_process_group()
