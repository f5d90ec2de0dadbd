"""Process groups, their record of collectives, and DistributedDataParallel."""

import json
import sys
import time
import uuid
from typing import Any

import torch

from matchstick.places import Json

_DUMPS = ("_dump_fr_trace_json", "_dump_nccl_trace_json")  # Gloo's flight recorder, and NCCL's.
_PATIENCE = 10  # Seconds.
_JOB_KEY = "matchstick/job"


def is_started() -> bool:
    return bool(torch.distributed.is_available() and torch.distributed.is_initialized())


def world() -> Json:
    """As a case holds it."""
    if not is_started():
        return {}
    backend = "nccl" if "nccl" in torch.distributed.get_backend() and torch.cuda.is_initialized() else "gloo"
    return {"size": torch.distributed.get_world_size(), "rank": torch.distributed.get_rank(), "backend": backend}


def has_peers() -> bool:
    return is_started() and torch.distributed.get_world_size() > 1 and torch.distributed.get_backend() != "fake"


def job_name() -> str:
    """The first rank to ask chooses it, and none waits for another."""
    store = torch.distributed.distributed_c10d._get_default_store()
    return str(store.compare_set(_JOB_KEY, "", uuid.uuid4().hex[:12]).decode())


def all_join(group_name: str, what: str) -> bool:
    """Whether every rank of the group asks this at the same point. They all get the same answer."""
    c10d = torch.distributed.distributed_c10d
    group, store = c10d._resolve_process_group(group_name), c10d._get_default_store()
    key, end = f"matchstick/{group_name}/{group._get_sequence_number_for_group()}/{what}", time.monotonic() + _PATIENCE
    everyone = store.add(key, 1) == group.size()
    while not everyone and not store.check([f"{key}/answer"]) and time.monotonic() < end:
        time.sleep(0.01)
    return bool(store.compare_set(f"{key}/answer", "", str(everyone)) == b"True")


def may_free_weights() -> bool:
    """FSDP frees the weights that a graph was given, between its forward and its backward."""
    return "torch.distributed.fsdp" in sys.modules and is_started()


def process_groups() -> dict[str, list[int]]:
    """The ranks of each process group, by its name."""
    names = torch.distributed.distributed_c10d._world.pg_names if is_started() else {}
    return {name: torch.distributed.get_process_group_ranks(group) for group, name in list(names.items())}


def is_mesh(value: Any) -> bool:
    return "torch.distributed.device_mesh" in sys.modules and isinstance(value, torch.distributed.DeviceMesh)


def root_mesh(mesh: Any) -> Any:
    if hasattr(mesh, "_get_root_mesh"):
        return mesh._get_root_mesh()
    return torch.distributed.device_mesh._mesh_resources.get_root_mesh(mesh)


def real_object(value: Any) -> Any:
    """While it compiles, Dynamo has a stand-in for an object such as a mesh."""
    return value.real_obj if type(value).__name__ == "FakeScriptObject" else value


def _flight_records(entries: bool) -> list[Json]:
    dumps = [getattr(torch._C._distributed_c10d, name, None) for name in _DUMPS]
    return [json.loads(dump(entries)) for dump in dumps if dump is not None]


def progress() -> str:
    """It changes with every collective."""
    return str([record.get("pg_status") for record in _flight_records(entries=False)])


def recent_collectives() -> list[Json]:
    entries = [entry for record in _flight_records(entries=True) for entry in record.get("entries", ())]
    return sorted((entry for entry in entries if not entry["is_p2p"]), key=lambda entry: entry["time_created_ns"])


def ddp_keywords() -> dict[str, Any] | None:
    """Those of the DistributedDataParallel whose forward is running, if there is one."""
    if (module := torch.nn.parallel.DistributedDataParallel._get_active_ddp_module()) is None:
        return None
    usual = getattr(module, "bucket_bytes_cap_default", False)
    return {} if usual else {"bucket_cap_mb": module.bucket_bytes_cap / 2**20}


def unwrapped_ddp(module: Any) -> Any:
    """What a DistributedDataParallel computes, if calling the module inside it gives the same on this rank."""
    if not isinstance(module, torch.nn.parallel.DistributedDataParallel) or module.mixed_precision is not None:
        return module
    return module if module.will_sync_module_buffers() and torch.distributed.get_rank() else module.module
