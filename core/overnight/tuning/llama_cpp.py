"""An adapter as the GGUF file that llama.cpp loads."""

from pathlib import Path
from typing import Any

import gguf
from peft import get_peft_model_state_dict

from overnight.tuning.orders import TuningError

_ARCHITECTURES = {"llama": "LLAMA", "mistral": "LLAMA", "qwen2": "QWEN2", "qwen3": "QWEN3"}


def knows(config: Any) -> bool:
    return config.model_type in _ARCHITECTURES


def require_known(config: Any) -> None:
    if not knows(config):
        raise TuningError(
            f"Adapters for llama.cpp are written for models of the types {', '.join(_ARCHITECTURES)}, and this one is "
            f"{config.model_type}. Serve it with vLLM, and set OVERNIGHT_WEIGHTS_SERVER=vllm."
        )


def write(model: Any, path: Path) -> None:
    config = model.config
    architecture = gguf.MODEL_ARCH[_ARCHITECTURES[config.model_type]]
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    heads = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, model.active_peft_config.lora_alpha)
    for name, tensor in get_peft_model_state_dict(model, save_embedding_layers=False).items():
        module, half, _ = name.removeprefix("base_model.model.").rsplit(".", 2)
        rows, count = tensor.float().cpu().numpy(), heads.get(module.rpartition(".")[2])
        if count and half == "lora_B" and architecture == gguf.MODEL_ARCH.LLAMA:
            # Its rotary embedding pairs neighbouring rows of a head, where Transformers pairs the head's two halves.
            rows = rows.reshape(count, 2, -1, rows.shape[1]).transpose(0, 2, 1, 3).reshape(rows.shape)
        writer.add_tensor(f"{names.get_name(module)}.weight.{half.lower()}", rows)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
