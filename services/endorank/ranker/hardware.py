"""The device and the precision that suit this machine."""

import torch


def best_device() -> torch.device:
    """A GPU if there is one, else the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def scoring_dtype(device: torch.device) -> torch.dtype:
    """The fastest precision in which this device can score."""
    if device.type == "cuda":
        return torch.float16  # as fast as bfloat16 and eight times as fine; only gradients need more range
    return torch.bfloat16 if _has_bfloat16(device) else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    """A context for training in bfloat16, where the device has it."""
    return torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device))


def _has_bfloat16(device: torch.device) -> bool:
    """Whether the device has instructions for bfloat16. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu.get_capabilities().get("avx512_bf16", False)
