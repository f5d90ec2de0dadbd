"""Buries bugs in a Llama that is plain, sharded over four ranks, or quantized, and minifies each from its launcher.

    tools/bench/wrapped_models.py BUG.py...

A bug's file defines `fn` and `inputs()`, which returns the arguments of each call. It may set KIND = "accuracy" and
BACKWARD = True. The quantized model needs torchao.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

PROGRAM = """
import sys
import transformers

class Probed(torch.nn.Module):
    def __init__(self, mlp):
        super().__init__()
        self.mlp, self.side = mlp, ()

    def forward(self, hidden):
        hidden = self.mlp(hidden)
        overflowed = hidden.detach().abs().amax() > 1e30
        results = fn(*[torch.where(overflowed, torch.ones_like(x), x) if torch.is_tensor(x) else x for x in self.side])
        for result in results if isinstance(results, tuple) else [results]:
            flat = result.reshape(-1).float().nan_to_num(3.0, 5.0, -5.0).clamp(-1e4, 1e4)
            hidden = hidden + (flat.asinh() * torch.arange(flat.numel()).cos()).sum() * torch.arange(64).sin()
        return hidden

torch.manual_seed(0)
sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4, "num_hidden_layers": 1}
model = transformers.LlamaModel(transformers.LlamaConfig(**sizes, vocab_size=99, use_cache=False))
layer = model.layers[0]
if sys.argv[1] == "sharded":
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

    mesh = torch.distributed.init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
    columns = ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "mlp.gate_proj", "mlp.up_proj"]
    plan = {name: ColwiseParallel() for name in columns}
    plan |= {"self_attn.o_proj": RowwiseParallel(), "mlp.down_proj": RowwiseParallel()}
    parallelize_module(layer, mesh["tp"], plan)
if sys.argv[1] == "int8":
    from torchao.quantization import Int8WeightOnlyConfig, quantize_

    quantize_(model, Int8WeightOnlyConfig())
probed = layer.mlp = Probed(layer.mlp)
model.layers[0] = torch.compile(layer)
if sys.argv[1] == "sharded":
    fully_shard(model.layers[0], mesh=mesh["dp"])
    fully_shard(model, mesh=mesh["dp"])
for probed.side in inputs():
    with torch.set_grad_enabled(globals().get("BACKWARD", False)):
        out = model(torch.randint(99, (2, 12))).last_hidden_state
    if out.requires_grad:
        out[..., 0].sum().backward()
"""
LAUNCH = {"sharded": ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=4"]}
WAYS = ("plain", "sharded", "int8")


def minify(bug: Path, way: str, folder: Path, jobs: str) -> dict[str, Any]:
    folder.mkdir(parents=True)
    (folder / "train.py").write_text(bug.read_text() + PROGRAM)
    level = "4" if re.search(r'^KIND = "accuracy"', bug.read_text(), re.MULTILINE) else "2"
    environment = os.environ | {"REPRO_AFTER": "auto", "REPRO_LEVEL": level}
    with open(folder / "console.txt", "w") as console:

        def python(*words: Any, env: dict[str, str] | None = None) -> None:
            subprocess.run([sys.executable, *words], cwd=folder, env=env, stdout=console, stderr=console, check=False)

        python(*LAUNCH.get(way, []), "train.py", way, env=environment)
        launchers = list(folder.glob("matchstick_debug/run_*/minifier_launcher.py"))
        if len(launchers) != 1:
            return {"status": f"{len(launchers)} launchers"}
        start = time.monotonic()
        python(launchers[0], "--jobs", jobs)
        seconds = time.monotonic() - start
        python("-c", "from matchstick.command import main; main()", "bisect", launchers[0].parent, "--jobs", jobs)
    result = json.loads(launchers[0].with_name("result.json").read_text())
    culprits = [culprit["name"] for culprit in result.get("culprits", ())]
    return {"status": result["status"], "ops": result.get("ops"), "culprits": culprits, "seconds": round(seconds)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bugs", type=Path, nargs="+")
    parser.add_argument("--jobs", default="1")
    parser.add_argument("--keep", type=Path, help="keep each run in this folder")
    arguments = parser.parse_args()
    ratios: dict[str, list[float]] = {way: [] for way in WAYS[1:]}
    with tempfile.TemporaryDirectory() as scratch:
        for bug in arguments.bugs:
            results = {}
            for way in WAYS:
                results[way] = minify(bug, way, (arguments.keep or Path(scratch)) / bug.stem / way, arguments.jobs)
                print(bug.stem, way, results[way], flush=True)
            for way, known in ratios.items():
                if results[way]["status"] == results["plain"]["status"] == "verified":
                    known.append(results[way]["seconds"] / results["plain"]["seconds"])
    for way, known in ratios.items():
        if known:
            print(f"{way}: {statistics.median(known):.2f} times the plain time ({min(known):.2f} to {max(known):.2f})")


if __name__ == "__main__":
    main()
