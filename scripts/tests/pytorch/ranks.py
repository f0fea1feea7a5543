"""Four gloo ranks on loopback, forked once PyTorch is imported, and kept for all tests."""

import atexit
import functools
import logging
import multiprocessing
import multiprocessing.connection
import os
import tempfile
import traceback
import unittest
import warnings

os.environ.update(OMP_NUM_THREADS="1", GLOO_SOCKET_IFNAME="lo", HF_HUB_OFFLINE="1", TRANSFORMERS_VERBOSITY="error")

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402
from torch.distributed.device_mesh import init_device_mesh  # noqa: E402

COUNT = 4
SECONDS = 900
_tests = {}
_ranks = []
_folder = tempfile.TemporaryDirectory()
atexit.register(_folder.cleanup)


def _serve(rank, folder, pipe):
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    dist.init_process_group("gloo", init_method=f"file://{folder}/store", rank=rank, world_size=COUNT)
    while True:
        name, arguments = pipe.recv()
        try:
            torch.manual_seed(0)
            _tests[name](*arguments)
            pipe.send(None)
        except Exception:
            pipe.send(f"on rank {rank}:\n{traceback.format_exc()}")


def _start():
    context = multiprocessing.get_context("fork")
    folder = tempfile.mkdtemp(dir=_folder.name)
    for rank in range(COUNT):
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(rank, folder, theirs), daemon=True)
        process.start()
        theirs.close()
        _ranks.append((process, ours))


def _stop():
    while _ranks:
        process, _ = _ranks.pop()
        process.kill()
        process.join()


def on_ranks(function):
    """Makes a function run on every rank. It must be defined before the first such function is called."""
    name = f"{function.__module__}.{function.__qualname__}"
    _tests[name] = function

    @functools.wraps(function)
    def run(*arguments):
        if not _ranks:
            _start()
        waiting = [pipe for _, pipe in _ranks]
        for pipe in waiting:
            pipe.send((name, arguments))
        try:
            while waiting:
                ready = multiprocessing.connection.wait(waiting, SECONDS)
                failure = ready[0].recv() if ready else "the ranks hang"
                if failure:
                    raise AssertionError(failure)
                waiting.remove(ready[0])
        except BaseException:
            _stop()
            raise

    return run


def rank_test(method):
    """A method of a TestCase that runs on every rank, with a plain TestCase for its assertions."""
    run = on_ranks(functools.wraps(method)(lambda: method(unittest.TestCase())))
    return functools.wraps(method)(lambda self: run())


@functools.cache
def mesh(*sizes):
    sizes = sizes or (2, 2)
    return init_device_mesh("cpu", sizes, mesh_dim_names=tuple("xyz"[: len(sizes)]))


def shared_folder():
    """A new one, the same on every rank."""
    names = [tempfile.mkdtemp(dir=_folder.name)]
    dist.broadcast_object_list(names)
    return names[0]
