"""Builds the program from the checkout around this folder, and puts it in the package."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent.parent
HEADER = ROOT / "include/shardplan/base/version.h"


class BuildWithProgram(build_py):  # type: ignore[misc]
    def run(self) -> None:
        super().run()
        folder = ROOT / "scripts" if self.editable_mode else Path(self.build_lib)
        with tempfile.TemporaryDirectory() as build:
            make = ["make", "-s", f"-j{os.cpu_count() or 1}", f"BUILD={build}"]
            if subprocess.run(make, cwd=ROOT, env={"CFLAGS": "-O2", **os.environ}, check=False).returncode:
                raise SystemExit(
                    "shardplan needs a C compiler, GLPK, jansson, libyaml and zlib; on Debian or Ubuntu:\n"
                    "apt-get install build-essential libglpk-dev libjansson-dev libyaml-dev zlib1g-dev"
                )
            (folder / "shardplan_program/shardplan").unlink(missing_ok=True)
            self.copy_file(f"{build}/shardplan", str(folder / "shardplan_program/shardplan"))


class ForOnePlatform(Distribution):  # type: ignore[misc]
    def has_ext_modules(self) -> bool:
        return True


class ForAnyPython(bdist_wheel):  # type: ignore[misc]
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


if not HEADER.exists():
    raise SystemExit("this folder builds only within shardplan's source tree: use `pip wheel scripts/` there")
setup(
    version=re.findall(r'SHARDPLAN_VERSION "(.*)"', HEADER.read_text())[0],
    distclass=ForOnePlatform,
    cmdclass={"build_py": BuildWithProgram, "bdist_wheel": ForAnyPython},
)
