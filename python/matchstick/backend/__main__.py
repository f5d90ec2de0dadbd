"""Builds the backend's runtime for this PyTorch ahead of its first use, or says where the CMake package is."""

import argparse
import sys

from matchstick.backend import native
from matchstick.command import NATIVE

parser = argparse.ArgumentParser("python -m matchstick.backend", description=__doc__)
parser.add_argument("--cmake-dir", action="store_true", help="print the value for -DMatchstick_DIR, and build nothing")
if parser.parse_args().cmake_dir:
    print(NATIVE / "cmake")
else:
    try:
        native.runtime()
    except native.BuildError as error:
        sys.exit(f"matchstick: {error}")
