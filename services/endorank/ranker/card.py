"""Everything about a model but its weights. Reading it needs no torch."""

import hashlib
import re
from typing import Self

from pydantic import Field, model_validator

from endorank.frames.cleaning import squared
from endorank.frames.decoding import Pixels
from endorank.ranker.calibration import Calibration
from endorank.values import Value

FORMAT_VERSION = 2  # 1 is the same, but has no gate, int8 or rim
DINOV2_BLOCKS = 12
DINOV2_PATCH = 14
DENSENET_DEPTHS = (121, 161, 169, 201)
UNFAMILIAR = "unfamiliar"  # the gate's reason for a frame that is far from all that it was trained on


class Network(Value):
    """A ranker's architecture, and its dropout."""

    # "dinov2", "densenet", or a network of timm's with the tag of its weights, such as "resnet18.a1_in1k".
    backbone: str = "dinov2"
    depth: int = Field(DINOV2_BLOCKS, ge=1)  # DINOv2's blocks, or DenseNet's layers
    trained_blocks: int = Field(8, ge=0)  # DINOv2's last ones, if it has as many; DenseNet is all trained
    dropout: float = Field(0.1, ge=0, lt=1)
    patch_dropout: float = Field(0.9, ge=0, lt=1)  # in scoring, from DINOv2's last attention
    passes: int = Field(30, ge=2)  # T
    side: int = Field(224, ge=42)  # frames are resized to a square

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        """Refuse a shape for which there are no pretrained weights."""
        if self.is_any_timm and not re.fullmatch(r"\w+\.[\w-]+", self.backbone, re.ASCII):
            raise ValueError(
                "a backbone is dinov2, densenet, or timm's name with its tag, as resnet18.a1_in1k"
            )
        if self.backbone == "densenet" and self.depth not in DENSENET_DEPTHS:
            raise ValueError(f"DenseNet's depth is one of {DENSENET_DEPTHS}")
        if self.backbone == "dinov2" and self.depth > DINOV2_BLOCKS:
            raise ValueError(f"DINOv2's depth is at most {DINOV2_BLOCKS}")
        if self.backbone == "dinov2" and self.side % DINOV2_PATCH:
            raise ValueError(f"DINOv2 needs a side that is a multiple of {DINOV2_PATCH}")
        return self

    @property
    def is_any_timm(self) -> bool:
        return self.backbone not in ("dinov2", "densenet")

    @property
    def can_have_gate(self) -> bool:
        return self.backbone == "dinov2"

    @property
    def timm_name(self) -> str:
        """The name of the backbone and its pretrained weights in timm."""
        if self.backbone == "dinov2":
            return "vit_small_patch14_dinov2.lvd142m"
        if self.backbone == "densenet":
            return f"densenet{self.depth}.tv_in1k"
        return self.backbone


class Preprocessing(Value):
    """What is done to a frame before the network sees it. The mean and deviation are its pretraining's."""

    plain_images: bool = False  # not endoscopy, so neither cropped nor checked for quality
    rim: float = Field(0, ge=0, le=0.25)  # the share of each side that the network does not see
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)


class GateCard(Value):
    """What a model's gate can withhold a frame for, beside being unfamiliar."""

    reasons: tuple[str, ...]

    @property
    def verdicts(self) -> tuple[str, ...]:
        """All that the gate can say of a frame. The first, which is empty, is that it is usable."""
        return ("", UNFAMILIAR, *self.reasons)


class Card(Value):
    """A model's description, which is saved as JSON beside its weights."""

    format_version: int = FORMAT_VERSION
    network: Network = Network()
    preprocessing: Preprocessing = Preprocessing()
    mask_seed: int = Field(0, ge=0)  # of the T dropout masks
    int8: bool = False  # whether a CPU scores with DINOv2's blocks in 8-bit integers
    weights_sha256: str = Field("", pattern="^([0-9a-f]{64})?$")
    gate: GateCard | None = None
    calibration: Calibration | None = None
    provenance: dict[str, object] = Field(default_factory=dict)  # how it was trained, and how well

    @model_validator(mode="after")
    def _check_gate(self) -> Self:
        if self.gate and not self.network.can_have_gate:
            raise ValueError("only DINOv2 can have a gate")
        return self

    def square(self, frame: Pixels) -> Pixels:
        """A frame as the network sees it: without its rim, and resized. Callers do this in their own threads."""
        height, width, _ = frame.shape
        top = int(self.preprocessing.rim * height)
        left = int(self.preprocessing.rim * width)
        return squared(frame[top : height - top, left : width - left], self.network.side)

    def encode(self) -> bytes:
        """The card as it is saved and hashed."""
        return self.model_dump_json(indent=2).encode()


def model_id(encoded_card: bytes) -> str:
    """A model's id: the hash of its card. The card holds the weights' hash, so the id covers both."""
    return hashlib.sha256(encoded_card).hexdigest()[:16]
