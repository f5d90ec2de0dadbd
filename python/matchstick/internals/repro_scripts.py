"""The private side of the scripts that PyTorch's minifier writes."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import torch
from torch._dynamo import debug_utils, testing

from matchstick.internals.configs import configure

KINDS = ("after_dynamo", "after_aot", "aoti")


def divert_run_repro(replay: Callable[..., None]) -> None:
    """The script's `run_repro(...)` becomes `replay(kind, ...)`."""
    for kind in KINDS:
        vars(importlib.import_module(f"torch._dynamo.repro.{kind}"))["run_repro"] = functools.partial(replay, kind)


def turn_own_debugging_off() -> None:
    """A script restores every config of the run that wrote it, these among them."""
    configure("_dynamo", "repro_after", None)
    configure("_inductor", "trace.enabled", False)
    configure("_inductor", "aot_inductor.dump_aoti_minifier", False)


def read_inputs(load_args: Callable[[Any], None], save_dir: str | None) -> list[Any]:
    reader = debug_utils.InputReader(save_dir=save_dir)
    load_args(reader)
    return list(reader.args)


def run_backward_if_needed(outputs: Any) -> None:
    if testing.requires_bwd_pass(outputs) and not torch._dynamo.config.repro_forward_only:
        testing.reduce_to_scalar_loss(outputs).backward()
