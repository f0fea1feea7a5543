"""Runs the built program, for the tests in this folder."""

import os
import subprocess
from pathlib import Path

SHARDPLAN = Path(os.environ.get("SHARDPLAN", "build/shardplan")).absolute()
GRAPH = "testdata/formats/graph.json"


def shardplan(*arguments, text=""):
    return subprocess.run([SHARDPLAN, *arguments], input=text, stdout=subprocess.PIPE, text=True, check=True).stdout
