"""Adding a complex tensor literal to real activations fails in Triton code generation."""

import torch
import torch.nn.functional as F
from torch import nn


class Constellation(nn.Module):
    def __init__(self):
        super().__init__()
        self.enc = nn.Linear(16, 24)
        self.symbols = nn.Linear(24, 4)
        self.dec = nn.Linear(4, 8)

    def forward(self, x):
        h = F.silu(self.enc(x))
        h = torch.tanh(self.symbols(h))
        points = torch.tensor([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j], dtype=torch.complex64, device=x.device)
        distance = (h + points).abs()
        return F.log_softmax(self.dec(-distance * 0.5), -1)


model = torch.compile(Constellation().cuda())
with torch.no_grad():
    out = model(torch.randn(6, 16, device="cuda"))
print(out.shape)
