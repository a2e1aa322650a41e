"""Where a model runs, in which type, and how much memory is left there."""

from typing import Any

import psutil
import torch
from torch import Tensor, nn

from dvw_assets.engines.placement import dtype_without_bfloat16


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def best_dtype(device: torch.device, config: Any) -> torch.dtype:
    """Sixteen bits where the hardware computes in them, and the checkpoint's own where it has both."""
    trained_in = config.dtype
    if device.type == "cpu":
        return torch.bfloat16 if trained_in == torch.bfloat16 and _cpu_has_bfloat16() else torch.float32
    if device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False):
        dtype: torch.dtype = getattr(torch, dtype_without_bfloat16(config))
        return dtype
    return torch.float16 if trained_in == torch.float16 else torch.bfloat16


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    available: int = psutil.virtual_memory().available
    if device.type == "mps":
        return min(available, torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory())
    return available


def pack_linear_layers(model: nn.Module, dtype: torch.dtype) -> None:
    """On x86, lay the weights out for oneDNN once, instead of at every product."""
    on_x86 = torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2")
    if on_x86 and (dtype == torch.float32 or (dtype == torch.bfloat16 and _cpu_has_bfloat16())):
        for name in [name for name, module in model.named_modules() if type(module) is nn.Linear]:
            model.set_submodule(name, _PackedLinear(model.get_submodule(name)))


class _PackedLinear(nn.Module):
    """Calls the two operators to which torch.compile lowers a frozen linear layer."""

    def __init__(self, linear: nn.Module) -> None:
        super().__init__()
        self.weight, self.bias = torch.ops.mkldnn._reorder_linear_weight(linear.weight, 64), linear.bias

    def forward(self, inputs: Tensor) -> Tensor:
        product: Tensor = torch.ops.mkldnn._linear_pointwise.default(
            inputs, self.weight, self.bias, "none", [], ""
        )
        return product


def _cpu_has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
