"""Floor division of a bfloat16 range fails in the Triton compiler."""

import torch
import torch.nn.functional as F
from torch import nn


class Timing(nn.Module):
    def __init__(self):
        super().__init__()
        self.inp = nn.Linear(12, 32)
        self.norm = nn.LayerNorm(32)
        self.head = nn.Linear(32, 5)

    def forward(self, x):
        h = F.gelu(self.inp(x))
        channel = torch.arange(32, device=x.device).to(h.dtype)
        pair = torch.div(channel, 2, rounding_mode="floor")
        rate = torch.exp(pair * -0.3)
        h = self.norm(h + torch.sin(h * rate))
        return self.head(h.mean(1)).softmax(-1)


model = torch.compile(Timing().cuda().bfloat16())
with torch.no_grad():
    out = model(torch.randn(4, 10, 12, device="cuda", dtype=torch.bfloat16))
print(out.shape)
