"""Pipelines of two stages, each on two ranks, against one process."""

import unittest

# isort: split
import torch
from torch import nn
from torch.distributed import pipelining

from compare import SLOW, assert_near, assert_same_gradients
from ranks import mesh, rank_test
from shardplan_torch import parallelize


class ByHand(unittest.TestCase):
    @rank_test
    def test_planned_modules_are_stages(self):
        stage, inner = mesh()["x"].get_local_rank(), mesh()["y"]
        x, target = torch.randn(16, 8, 16), torch.randn(16, 8, 16)
        for kind in (pipelining.ScheduleGPipe, pipelining.Schedule1F1B):
            model = nn.Sequential(*(nn.TransformerEncoderLayer(16, 4, 32, 0.0, batch_first=True) for _ in range(2)))
            example = torch.zeros(4, 8, 16, requires_grad=stage > 0)
            planned = parallelize(model[stage], example, mesh=inner, options=SLOW)
            runner = pipelining.PipelineStage(planned, stage, 2, torch.device("cpu"), group=mesh().get_group("x"))
            schedule, losses = kind(runner, 4, loss_fn=nn.functional.mse_loss), []
            schedule.step(target=target, losses=losses) if stage else schedule.step(x)
            wanted = nn.functional.mse_loss(model(x), target)
            wanted.backward()
            assert_same_gradients(planned, model[stage])
            if stage:
                assert_near(sum(losses) / 4, wanted, "the loss")
