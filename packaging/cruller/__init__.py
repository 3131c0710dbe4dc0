"""The cruller OpenCL driver. PyOpenCL finds it by itself; this module only starts the `cruller` command."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.execv(Path(__file__).with_name("cruller"), ["cruller", *sys.argv[1:]])
