"""The program that the benchmarks run: a few training steps of a small Llama, with or without a planted bug."""

_PROGRAM = """\
import torch
import torch._inductor.config
import transformers

torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = {bug!r}
torch.manual_seed(0)
config = transformers.LlamaConfig(
    num_hidden_layers={layers}, hidden_size=64, intermediate_size=128, num_attention_heads=4, vocab_size=128,
    hidden_act="relu", use_cache=False,
)
model = torch.compile(transformers.LlamaForCausalLM(config))
for _ in range({steps}):
    model(torch.randint(128, (2, 16))).logits.sum().backward()
"""


def llama_program(layers: int, planted: bool, steps: int = 1) -> str:
    """The bug is the one that PyTorch tests its own minifier with: the C++ that Inductor writes for relu is invalid."""
    return _PROGRAM.format(layers=layers, steps=steps, bug="compile_error" if planted else None)
