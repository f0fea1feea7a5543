"""Each row of the table of ops, under random plans, against one process."""

import os
import unittest

import ranks  # before PyTorch

# isort: split
import torch
import torch.nn.functional as F
from torch import nn

from compare import SLOW, Function, check_step, random_plan

PLANS = 8 if os.environ.get("FULL") else 1
PICKS = torch.tensor([3, 0, 3, 1])
CLASSES = torch.arange(4 * 8 * 8).view(4, 8, 8) % 5 - 1


def written(x):
    y = x.clone()
    y[:, 1] = 2
    y[..., 2:6] += x[..., :4]
    y[PICKS[1:]] = x[:3] * 3
    y.transpose(1, 3).mul_(x.transpose(1, 3))
    return y.relu_()


def attention(x, heads=4, **more):
    return F.scaled_dot_product_attention(x, x[:, :heads].sin(), x[:, :heads].cos(), enable_gqa=True, **more)


def grouped(x, w):
    return torch._grouped_mm(x.view(-1, 8), w, torch.tensor([5, 5, 70, 128], dtype=torch.int32))


# A function of an array of 4 by 4 by 8 by 8, and the shapes of further weights.
CASES = {
    "views": (lambda x: x.view(16, 64).t().reshape(2, 4, 128).unsqueeze(1).expand(2, 3, 4, 128).permute(3, 0, 2, 1),),
    "pieces": (lambda x: torch.stack([*x.unbind(1), *x[:, :, 1::2].transpose(1, 2).repeat(1, 1, 2, 1).unbind(1)], -1),),
    "cuts": (lambda x: torch.cat([*x.chunk(2, -1)[::-1], F.pad(x, (1, -3), value=2.0)], -1).roll(1, 2).flip(1),),
    "writes": (written,),
    "types": (lambda x: (x.double() * x.sum().float() + (x > 0) * torch.tensor(2.0) + x.long() // 2).float() / 64,),
    "sums": (lambda x: x.sum((0, 2), True) + x.mean(-1, True) + x.amax(1, True) + x.min() + x.mean() + (x > 2).sum(),),
    "flags": (lambda x: x * (x > 1).any(0) + x * (x > -2).all(-1, True) + x.argmax(1)[:, None] + x.max(2, True)[0],),
    "moments": (lambda x: x.var(1, keepdim=True) + x.logsumexp(-1, True) + F.normalize(x, dim=2) + x.std(),),
    "scans": (lambda x: x.cumsum(1) + x.softmax(0) + x.log_softmax(2) + x.sort(3)[0] + x.tril() + x.triu(1),),
    "top": (lambda x: x.gather(2, x.topk(2, 2)[1]).sum() + x.scatter_add(1, x.argsort(1), x.sin()) + F.glu(x).sum(),),
    "indices": (
        lambda x: x[:, PICKS] + x[PICKS, :, PICKS][..., None] + x.index_select(0, PICKS).index_add(1, PICKS, x),
    ),
    "products": (
        lambda x, a, b: torch.einsum("bhij,hjk->bhki", x, a) + x @ b + (x @ x.mT)[:, :1] @ a + torch.addmm(b[0], b, b),
        (4, 8, 8),
        (8, 8),
    ),
    "grouped": (grouped, (4, 8, 8)),
    "table": (lambda x, w: F.embedding(CLASSES + 1, w, padding_idx=2).movedim(-1, 1) * x, (8, 4)),
    "losses": (
        lambda x: (
            F.cross_entropy(x, CLASSES, ignore_index=-1, reduction="none")
            + F.cross_entropy(x, CLASSES, ignore_index=-1, reduction="sum") / 64
            + F.cross_entropy(x[:, :, 0, 0], PICKS, label_smoothing=0.1, weight=torch.arange(4.0))
            + F.mse_loss(x, x.detach().sin())
            + F.binary_cross_entropy_with_logits(x, x.detach().sigmoid().round())
        ),
    ),
    "norms": (
        lambda x, w, b: (
            F.layer_norm(x, [8], w, w * 2) + F.rms_norm(x, [8], w) + F.group_norm(x, 2, b, b) + F.instance_norm(x)
        ),
        (8,),
        (4,),
    ),
    "convolutions": (
        lambda x, a, b, c, d: (
            F.conv_transpose2d(F.conv2d(x, a, None, 2, 1), a, c, 2, 1, 1) / 8
            + F.conv2d(x, b, c, padding="same", groups=4)
            + F.conv2d(x, d, groups=2)
        ),
        (8, 4, 3, 3),
        (4, 1, 3, 3),
        (4,),
        (4, 2, 1, 1),
    ),
    "pools": (
        lambda x: (
            F.interpolate(F.max_pool2d(x, 2) + F.avg_pool2d(x, 2) + F.adaptive_avg_pool2d(x, 4), scale_factor=2.0)
            + F.interpolate(F.pad(x, (1, 1, 1, 1), "reflect"), size=8, mode="bilinear")
        ),
    ),
    "attention": (
        lambda x: attention(x, 2, is_causal=True) + attention(x, 1) + attention(x, attn_mask=CLASSES[:, None] > 0),
    ),
    "bias": (
        lambda x, w: attention(x, attn_mask=w) + F.scaled_dot_product_attention(x, x, x[..., :4]).sum(),
        (4, 8, 8),
    ),
    "complex": (lambda x: torch.view_as_real(torch.view_as_complex(x.view(4, 4, 8, 4, 2)) * (1 + 2j)),),
}


@ranks.on_ranks
def check_case(name):
    function, *shapes = CASES[name]
    model = Function(lambda x, w, *more: function(x @ w, *more), (8, 8), *shapes)
    for seed in range(PLANS):
        options = [*random_plan(seed), *["--merge-reductions"] * (seed % 2)]
        check_step(model, {"x": torch.randn(4, 4, 8, 8)}, options, ranks.mesh(*[(2, 2), (2, 2), (1, 4)][seed % 3]))


@ranks.on_ranks
def check_stock_layers():
    layers = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 4, 32, dropout=0.0, batch_first=True), 1)
    for options in (SLOW, random_plan(0)):
        check_step(layers, {"src": torch.randn(4, 8, 16)}, options)
    check_step(Function(lambda x, a, b: x + (a + b), (4, 8), (4, 8)), {"x": torch.randn(4, 8)}, SLOW)


@ranks.on_ranks
def check_orders_of_axes():
    model = Function(lambda x, a, b: (x @ a).tanh() @ b, (8, 8), (8, 8))
    pins = ["--pin=weights.0=[y*x,-]", "--pin=weights.1=[-,y*x]", "--pin=x=[x*y,-]", "--pin=tanh.0=[y*x,-]"]
    kinds = set()
    for seed in range(4):
        planned, _ = check_step(model, {"x": torch.randn(8, 8)}, random_plan(seed) + pins)
        kinds |= {kind for kind, total in planned.plan["cost"]["collectives"].items() if total["count"]}
    assert len(kinds) == 5, kinds


class Ops(unittest.TestCase):
    def test_rows(self):
        for name in CASES:
            with self.subTest(name):
                check_case(name)

    def test_stock_layers(self):
        check_stock_layers()

    def test_every_collective_with_axes_in_any_order(self):
        check_orders_of_axes()
