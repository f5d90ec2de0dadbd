"""tools/layers, on small trees that each break one rule."""

import subprocess
import sys
from pathlib import Path

import pytest

LAYERS = Path(__file__).parents[2] / "tools/layers"
PACKAGE = "python/matchstick"
SOUND_TREE = {
    "ir/graph.h": '#include "support/text.h"\n#include "absl/status/status.h"',
    "compiler/fake/rules.h": '#include "compiler/errors.h"\n#include "compiler/fake/literal.h"',
    "minifier/search/shapes.cc": '#include "compiler/fake/rules.h"\n// Never std::cout, nor kHangCheck.',
    "minifier/checks/hang.cc": "const Check kHangCheck;",
    "minifier/cli/main.cc": 'std::cout << "done";',
    f"{PACKAGE}/__init__.py": "from matchstick import api",
    f"{PACKAGE}/api.py": "from matchstick.record import values",
    f"{PACKAGE}/record/graphs.py": "from matchstick.record.values import Store",
    f"{PACKAGE}/record/values.py": "import torch",
}


def check(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return subprocess.run([sys.executable, "-S", LAYERS, root], capture_output=True, text=True)


def test_a_sound_tree_passes(tmp_path):
    done = check(tmp_path, SOUND_TREE)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("file", "text", "complaint"),
    [
        ("support/text.cc", '#include "ir/graph.h"', "support/text.cc:1: includes ir/graph.h, but ir is not below"),
        ("minifier/case/case.h", '#include "minifier/emit/script.h"', "minifier/emit is not below minifier/case"),
        ("minifier/case/case.h", '#include "../emit/script.h"', "is not below minifier/case"),
        ("compiler/runtime/pool.cc", '#include "minifier/case/case.h"', "is not below compiler/runtime"),
        ("minifier/cli/main.cc", '#include "compiler/guards/guards.h"', "the minifier may use only"),
        ("minifier/misc/things.h", "", "minifier/misc is not a layer"),
        ("minifier/search/search.cc", 'Console().Say("x");', "prints with Console()"),
        ("ir/graph.cc", "std::cerr << 1;", "prints with std::cerr"),
        ("minifier/cli/main.cc", "if (check == &kHangCheck) return;", "names kHangCheck"),
        (f"{PACKAGE}/record/values.py", "def f():\n    import matchstick.api", "api is not below record"),
        (f"{PACKAGE}/record/values.py", "def f():\n    from . import graphs", "in a circle"),
        (f"{PACKAGE}/misc.py", "", "misc is not a layer"),
    ],
)
def test_each_rule_can_fail(tmp_path, file, text, complaint):
    done = check(tmp_path, SOUND_TREE | {file: text})
    assert done.returncode == 1
    assert complaint in done.stderr
