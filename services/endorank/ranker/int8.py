"""DINOv2's blocks in 8-bit integers, through ONNX Runtime.

`block.onnx` is timm's block with no weights, as `export_block.py` writes it. Filling it takes a fraction of a
second, so there is no converted model to store or to trust.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before the import, or it reports to Microsoft

import onnx
import onnxruntime
from onnx import helper, numpy_helper

BLOCK_FILE = Path(__file__).with_name("block.onnx")
INPUT = "tokens"
OUTPUT = "output"
SCALES = ".scales"  # follows a matrix's name
INT8_LINEAR = "DynamicQuantizeMatMul"  # scales its input by the largest value in it
_LAST_AXIS = "last axis"
_UNEVEN_BLOCKS = (
    3  # in the first blocks a few tokens dwarf the rest, which causes a third of the rounding error
)
_MAX_WEIGHT = 63  # seven bits: without VNNI, a CPU adds two products in 16 bits, and eight would overflow


class Int8Blocks(nn.Module):
    """Stands in for a run of blocks whose layer scales have been folded. Each call uses one core."""

    def __init__(self, blocks: Iterable[nn.Module], tokens: int) -> None:
        super().__init__()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.add_free_dimension_override_by_name(INPUT, tokens)
        model = _stacked([block.state_dict() for block in blocks])
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def forward(self, tokens: Tensor) -> Tensor:
        """[B, tokens, width] to the same. Frames go one by one, since each call scales by all that it is given."""
        outputs = [self._session.run(None, {INPUT: frame.numpy()})[0] for frame in tokens.split(1)]
        return torch.from_numpy(np.concatenate(outputs))


def _stacked(blocks: list[Mapping[str, Tensor]]) -> onnx.ModelProto:
    """One graph that has a copy of the block for each set of weights, with each feeding the next."""
    template = onnx.load(BLOCK_FILE)
    nodes = []
    constants = [numpy_helper.from_array(np.array([-1]), _LAST_AXIS)]
    previous_output = INPUT
    for number, weights in enumerate(blocks):
        prefix = f"{number}/"
        block = onnx.compose.add_prefix_graph(template.graph, prefix)
        nodes.append(helper.make_node("Identity", [previous_output], [prefix + INPUT]))
        for node in block.node:
            needs_care = node.op_type == INT8_LINEAR and number < _UNEVEN_BLOCKS
            nodes += _scaled_by_token(node) if needs_care else [node]
        constants += block.initializer
        constants += [
            numpy_helper.from_array(array.numpy(), prefix + name) for name, array in _rounded(weights)
        ]
        previous_output = prefix + OUTPUT
    nodes.append(helper.make_node("Identity", [previous_output], [OUTPUT]))

    graph = helper.make_graph(nodes, "blocks", template.graph.input[:1], template.graph.output, constants)
    return helper.make_model(graph, opset_imports=template.opset_import, ir_version=template.ir_version)


def _scaled_by_token(linear: onnx.NodeProto) -> list[onnx.NodeProto]:
    """A linear layer in which each token uses the whole range of 8 bits, however large the others are."""
    x, weight, scales, _, bias = linear.input
    (y,) = linear.output
    return [
        helper.make_node("Abs", [x], [f"{y}/sizes"]),
        helper.make_node("ReduceMax", [f"{y}/sizes", _LAST_AXIS], [f"{y}/peaks"]),
        helper.make_node("Div", [x, f"{y}/peaks"], [f"{y}/even"]),
        helper.make_node(INT8_LINEAR, [f"{y}/even", weight, scales], [f"{y}/product"], domain=linear.domain),
        helper.make_node("Mul", [f"{y}/product", f"{y}/peaks"], [f"{y}/restored"]),
        helper.make_node("Add", [f"{y}/restored", bias], [y]),
    ]


def _rounded(weights: Mapping[str, Tensor]) -> Iterator[tuple[str, Tensor]]:
    """A block's weights by name. A matrix becomes integers [inputs, outputs], and a scale for each output."""
    for name, weight in weights.items():
        if weight.ndim == 1:
            yield name, weight
            continue
        scales = weight.abs().amax(dim=1).clamp(min=1e-12) / _MAX_WEIGHT
        yield name, (weight / scales[:, None]).round().to(torch.int8).T.contiguous()
        yield name + SCALES, scales
