"""Hugging Face's models on four ranks, against one process. FULL=1 tries more models and more plans."""

import os
import unittest

import ranks  # before PyTorch

# isort: split
import torch

import zoo
from compare import SLOW, assert_near, assert_same_state, check_step, random_plan

FULL = bool(os.environ.get("FULL"))
MODELS = os.environ.get("MODELS", "").split() or [*zoo.MAIN, *(zoo.OTHERS if FULL else ())]
zoo.preload(MODELS)


@ranks.on_ranks
def check_model(name):
    model, batch = zoo.make(name)
    for seed in range(10 if FULL and name in zoo.MAIN else 1):
        check_step(model, batch, random_plan(seed))
    planned, reference = check_step(model, batch, SLOW)
    assert any(any(entry["spec"]) for entry in planned.plan["inputs"])

    # Adam would blow the rounding in a gradient that should be 0, such as that of a key's bias, up to a whole step.
    optimizers = [torch.optim.AdamW(each.parameters(), lr=1e-3, eps=1e-4) for each in (planned, reference)]
    for step in range(3):
        losses = []
        for each, optimizer in zip((planned, reference), optimizers):
            torch.nn.utils.clip_grad_norm_(each.parameters(), 0.5)
            optimizer.step()
            optimizer.zero_grad()
            losses.append(each(**batch).loss)
            losses[-1].backward()
        assert_near(*losses, f"the loss after step {step}")
    assert_same_state(planned, reference)


class Models(unittest.TestCase):
    def test_loss_gradients_and_three_steps(self):
        for name in MODELS:
            with self.subTest(name):
                check_model(name)
