"""Trains a small sequence classifier on batches of growing length.

The script is correct, but PyTorch 2.14.1 fails to compile it when the length first changes.
docs/walkthrough.md follows that failure to a bug report.
"""

import torch
from torch import nn

VOCABULARY, WIDTH, CLASSES, BATCH = 100, 32, 4, 8


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.norm = nn.LayerNorm(WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))
        self.head = nn.Linear(WIDTH, CLASSES)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        batch, length = tokens.shape
        hidden = self.embedding(tokens)
        hidden = hidden + hidden.mean(dim=1, keepdim=True)
        packed = hidden.flatten(0, 1)
        packed = packed + self.mlp(self.norm(packed))
        ends = torch.full((batch,), length).cumsum(0)
        logits: torch.Tensor = self.head(packed[ends - 1])
        return logits


def main() -> None:
    torch.manual_seed(0)
    model = Classifier()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    compiled = torch.compile(model)
    for step, length in enumerate([16, 16, 24, 32]):
        tokens = torch.randint(VOCABULARY, (BATCH, length))
        loss = nn.functional.cross_entropy(compiled(tokens), tokens[:, -1] % CLASSES)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: length {length}, loss {loss.item():.3f}", flush=True)


if __name__ == "__main__":
    main()
