"""Eight model families and six fused kernels, with random weights, for the compiler's tests and its benchmark."""

import torch
import torch.nn.functional as F
import transformers as hf

MODELS = ("llama", "gpt2", "xglm", "bert", "whisper", "wav2vec2", "resnet", "convnext")
KERNELS = ("softmax", "layer_norm", "rms_norm", "gelu", "rotary", "cross_entropy")


def without_dropout(config):
    for name, value in vars(config).items():
        if ("drop" in name or name == "mask_time_prob") and isinstance(value, float):
            setattr(config, name, 0.0)
    config.use_cache = False
    return config


def make_model(name, width=256, layers=2, vocabulary=8192):
    """Returns a module, and a function from batch and length to its keyword arguments."""
    torch.manual_seed(0)
    heads = max(2, width // 64)
    encoder = {
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
    }
    tokens = {"vocab_size": vocabulary, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}

    def text(batch, length):
        ids = torch.randint(3, vocabulary, (batch, length))
        return {"input_ids": ids, "labels": ids.clone()}

    def speech(batch, length):
        return {"input_features": torch.randn(batch, 80, 2 * width), "decoder_input_ids": text(batch, length)["labels"]}

    def sound(batch, length):
        return {"input_values": torch.randn(batch, 320 * length + 80)}

    def images(batch, length):
        return {"pixel_values": torch.randn(batch, 3, length, length), "labels": torch.randint(0, 2, (batch,))}

    if name == "llama":
        kind, inputs = hf.LlamaForCausalLM, text
        config = hf.LlamaConfig(**encoder, **tokens, num_key_value_heads=heads // 2)
    elif name == "gpt2":
        kind, inputs = hf.GPT2LMHeadModel, text
        config = hf.GPT2Config(**tokens, n_embd=width, n_layer=layers, n_head=heads)
    elif name == "xglm":
        kind, inputs = hf.XGLMForCausalLM, text
        config = hf.XGLMConfig(**tokens, d_model=width, ffn_dim=4 * width, num_layers=layers, attention_heads=heads)
    elif name == "bert":
        kind, inputs = hf.BertForMaskedLM, text
        config = hf.BertConfig(**encoder, **tokens)
    elif name == "whisper":
        kind, inputs = hf.WhisperForConditionalGeneration, speech
        each = {"layers": layers, "attention_heads": heads, "ffn_dim": 4 * width}
        both = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in each.items()}
        config = hf.WhisperConfig(**both, **tokens, d_model=width, max_source_positions=width, decoder_start_token_id=1)
    elif name == "wav2vec2":
        kind, inputs = hf.Wav2Vec2ForCTC, sound
        config = hf.Wav2Vec2Config(**encoder, conv_dim=[width // 2] * 7)
    elif name == "convnext":
        kind, inputs = hf.ConvNextForImageClassification, images
        sizes = [width // 4 << stage for stage in range(layers + 1)]
        config = hf.ConvNextConfig(num_stages=len(sizes), hidden_sizes=sizes, depths=[layers] * len(sizes))
    else:
        kind, inputs = hf.ResNetForImageClassification, images
        sizes = [width // 4 << stage for stage in range(2 * layers)]
        config = hf.ResNetConfig(embedding_size=sizes[0], hidden_sizes=sizes, depths=[layers] * len(sizes))
    return kind(without_dropout(config)), inputs


def rms_norm(x, weight):
    return weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))


def rotary(x, cos, sin):
    first, second = x.chunk(2, dim=-1)
    return x * cos + torch.cat((-second, first), dim=-1) * sin


def make_kernel(name, rows=2048, columns=1024):
    """Returns a function and its arguments."""
    torch.manual_seed(0)
    x, weight, bias = torch.randn(rows, columns), torch.randn(columns), torch.randn(columns)
    angles = torch.randn(rows // 4, 1, 64)
    return {
        "softmax": (lambda x: F.softmax(x, dim=-1), [x]),
        "layer_norm": (lambda x, weight, bias: F.layer_norm(x, weight.shape, weight, bias), [x, weight, bias]),
        "rms_norm": (rms_norm, [x, weight]),
        "gelu": (lambda x, bias: F.gelu(x + bias), [x, bias]),
        "rotary": (rotary, [x.view(4, rows // 4, -1, 64), angles.cos(), angles.sin()]),
        "cross_entropy": (lambda x, target: F.cross_entropy(x, target), [x, torch.randint(columns, (rows,))]),
    }[name]
