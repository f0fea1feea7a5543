"""The shardplan program, which the package's build puts in this folder."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these two, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("shardplan"), ["shardplan", *sys.argv[1:]])
