"""The device and the precision that suit this machine."""

import ctypes

import torch

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # of glibc's mallopt


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def scoring_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.float16  # as fast as bfloat16 and eight times as fine; only gradients need more range
    return torch.bfloat16 if _has_bfloat16(device) else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device))


def _has_bfloat16(device: torch.device) -> bool:
    """Natively, that is: emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()  # torch has no public way to ask


def keep_freed_memory() -> None:
    """glibc hands each layer's output back to the system, and faulting it in again costs a fifth of a pass."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for option, size in {_TRIM_THRESHOLD: 2**29, _TOP_PAD: 2**26, _MMAP_THRESHOLD: 2**25}.items():
            mallopt(option, size)
