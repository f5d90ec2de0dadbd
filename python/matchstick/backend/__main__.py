"""`python -m matchstick.backend` builds the runtime for this PyTorch ahead of its first use."""

import sys

from matchstick.backend import native

try:
    native.runtime()
except native.BuildError as error:
    sys.exit(f"matchstick: {error}")
