"""The state around a compile that a failure may depend on: modes, configs, global switches and the environment."""

import os
import re
from dataclasses import replace

import torch

from matchstick import exporter, probe
from matchstick.extract.extractor import Extractor
from matchstick.internals import configs, distributed, dynamo, gpus, tensors
from matchstick.places import Json

# Configs that Dynamo or our own hooks set for a compile, or that only say where and how much to log.
_INCIDENTAL = re.compile(
    r"^debug$|^trace\.|_dir$|(?<![a-z])(repro|verbose|log|worker|compile_threads|suppress_errors)(?![a-z])"
    r"|^(assume_static_by_default|automatic_dynamic_shapes|fake_tensor_allow_unsafe_data_ptr_access)$"
    r"|^_autograd_backward_strict_mode|^fail_on_(recompile|cache)_limit_hit$|^cache_key_tag$|^unlift_effect_tokens$"
)
# What PyTorch starts with. A flag that is not here is always recorded, and the search drops it if it does not matter.
_USUAL_FLAGS: dict[str, tuple[object, ...]] = {
    "cudnn.enabled": (True,),
    "cudnn.deterministic": (False,),
    "cudnn.benchmark": (False,),
    "cudnn.benchmark_limit": (10,),
    "cudnn.allow_tf32": (True,),
    "cudnn.fp32_precision": ("none",),
    "cudnn.depthwise_kernel": ("auto",),
    "cudnn.conv.fp32_precision": ("tf32", "none"),
    "cuda.matmul.allow_tf32": (False, True),  # The precision of products stands for it.
    "cuda.matmul.allow_fp16_accumulation": (False,),
    "cuda.matmul.allow_fp16_reduced_precision_reduction": (True,),
    "cuda.matmul.allow_bf16_reduced_precision_reduction": (True,),
}


def _gpu_settings() -> list[str]:
    usual = {f"torch.backends.{name}": values for name, values in _USUAL_FLAGS.items()}
    settings = [f"{name} = {value!r}" for name, value in gpus.backend_flags() if value not in usual.get(name, ())]
    if (library := torch.backends.cuda.preferred_blas_library().name.lower()) not in ("cublas", "default"):
        settings.append(f"torch.backends.cuda.preferred_blas_library({library!r})")
    return settings


def current_modes() -> list[str]:
    modes = []
    if torch.is_inference_mode_enabled():
        modes.append("torch.inference_mode()")
    elif not torch.is_grad_enabled():
        modes.append("torch.no_grad()")
    return modes + [f'torch.autocast("{device}", dtype={dtype})' for device, dtype in tensors.autocasts().items()]


def current_settings(extractor: Extractor) -> list[str]:
    settings = [f"torch.set_num_threads({torch.get_num_threads()})"]
    if torch.get_default_dtype() != torch.float32:
        settings.append(f"torch.set_default_dtype({torch.get_default_dtype()})")
    if torch.are_deterministic_algorithms_enabled():
        warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
        settings.append(f"torch.use_deterministic_algorithms(True, warn_only={warn_only})")
    if torch.backends.cuda.matmul.fp32_precision == "tf32":
        settings.append('torch.set_float32_matmul_precision("high")')
    if not torch.backends.mkldnn.enabled:
        settings.append("torch.backends.mkldnn.enabled = False")
    settings += _gpu_settings() if torch.cuda.is_initialized() else []
    for attention in ("flash", "mem_efficient", "math", "cudnn"):
        if not getattr(torch.backends.cuda, f"{attention}_sdp_enabled")():
            settings.append(f"torch.backends.cuda.enable_{attention}_sdp(False)")
    for module, key, value in configs.changed_configs():
        if not _INCIDENTAL.search(key):
            settings.append(f"{extractor.module(module)}.{key} = {extractor.expression(value, key.rpartition('.')[2])}")
    return settings


def compile_options(backend: dynamo.Backend, extractor: Extractor) -> list[Json]:
    if backend.choice is dynamo.inductor_alone:
        others = compile_options(replace(backend, choice="inductor"), extractor)
        return [{"name": "backend", "value": {"code": "inductor_alone"}}, *others]
    keywords = backend.keywords if backend.is_inductor else {"backend": backend.choice} | backend.keywords
    return exporter.keywords(keywords, extractor.leaf)


def how_compiled(backend: dynamo.Backend, extractor: Extractor) -> Json:
    """The fields of a case that say what compiles it."""
    with extractor.whether_it_ran_or_not():
        options, settings = compile_options(backend, extractor), current_settings(extractor)
    return {"compiler": backend.compiler, "options": options, "settings": settings, "world": distributed.world()}


def current_environment() -> dict[str, str]:
    recorded = {name: value for name, value in os.environ.items() if probe.records_variable(os.fsencode(name))}
    return {name: value for name, value in recorded.items() if probe.mask_secrets(value) == value}
