# A torch.compile failure, minified by Matchstick.
# Run it with `python repro.py`. With TORCH_COMPILE_DISABLE=1 it passes.
#
# torch 2.14.1+cu130, error in inductor: KeyError: 'complex64'
# needs: a GPU
# It was tried only on a simulated GPU (sm_90), for which kernels are compiled but never run.

import torch


def forward():
    # complex_literal_offset.py:17: points = torch.tensor([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j], dtype=torch....
    points = torch.tensor([(1+1j), (1-1j), (-1+1j), (-1-1j)], device=torch.device("cuda:0"))
    return points


compiled = torch.compile(forward)
compiled()

# matchstick: {"failure":{"compiling":true,"frames":["_inductor/utils.py:_type_of","_inductor/codegen/triton_utils.py:signature_of"],"kind":"error","message":"'complex64'","stage":"inductor","type":"KeyError"},"form":"dynamo","format":1,"ops":[],"options":[],"road":"Dynamo's graph","variant":1}
