from pathlib import Path

import pytest

FLAGS = {"avx512": {"avx512bw", "avx512dq", "avx512vl"}, "avx2": {"avx2", "fma"}, "default": set()}
PRESENT = set(Path("/proc/cpuinfo").read_text().split())

# Without the skip, the compiler would fall back to a narrower set, and a test would pass for that one.
INSTRUCTION_SETS = [
    pytest.param(name, marks=pytest.mark.skipif(not flags <= PRESENT, reason=f"this processor lacks {name}"))
    for name, flags in FLAGS.items()
]
