# A torch.compile failure, minified by Matchstick.
# Run it with `python repro.py`. With TORCH_COMPILE_DISABLE=1 it passes.
#
# torch 2.14.1+cu130, error in inductor: CompilationError: (triton.language.bfloat16)
# needs: a GPU
# The kernel is triton_poi_fused__to_copy_arange_div_0.
# It was tried only on a simulated GPU (sm_90), for which kernels are compiled but never run.

import torch


def forward():
    # bf16_floor_divide_positions.py:16: channel = torch.arange(32, device=x.device).to(h.dtype)
    arange = torch.arange(2, device=torch.device("cuda:0"))
    channel = arange.to(torch.bfloat16)
    # bf16_floor_divide_positions.py:17: pair = torch.div(channel, 2, rounding_mode="floor")
    pair = torch.div(channel, 2, rounding_mode="floor")
    return pair


compiled = torch.compile(forward)
compiled()

# matchstick: {"failure":{"compiling":true,"frames":["make_ir","compile"],"kind":"error","message":"(triton.language.bfloat16)","stage":"inductor","type":"CompilationError"},"form":"dynamo","format":1,"ops":["arange","div","to"],"options":[],"road":"Dynamo's graph","variant":1}
