"""Writes `block.onnx` from timm's definition of a block.

pip install onnxscript && python -m endorank.ranker.export_block
"""

from typing import cast

import onnx
import torch
from onnx import helper

from endorank.ranker.card import Network
from endorank.ranker.dinov2 import Dinov2, fold_layer_scales
from endorank.ranker.int8 import BLOCK_FILE, INPUT, INT8_LINEAR, OUTPUT, SCALES

OPSET = 20  # the first with GELU
IR_VERSION = 10
MICROSOFT = "com.microsoft"  # the domain of ONNX Runtime's own operators


def exported_block() -> onnx.ModelProto:
    """One block, in float32 and with random weights, as a graph of one frame's tokens."""
    backbone = Dinov2(Network(depth=1), torch.nn.Dropout).eval().requires_grad_(False)
    (block,) = backbone.vit.blocks
    fold_layer_scales(block)
    block.attn.fused_attn = False
    for weight in block.parameters():
        weight.normal_()  # or the exporter would leave out biases of 0, and merge equal weights
    program = torch.onnx.export(
        block,
        (torch.zeros(1, 2, backbone.width),),
        input_names=[INPUT],
        output_names=[OUTPUT],
        dynamic_shapes=({1: INPUT},),
        opset_version=OPSET,
    )
    return cast(torch.onnx.ONNXProgram, program).model_proto


def as_template(model: onnx.ModelProto) -> onnx.ModelProto:
    """The block with its linear layers in int8, and its weights as further inputs, under timm's names."""
    products = {node.output[0]: node for node in model.graph.node if node.op_type == "MatMul"}
    nodes: list[onnx.NodeProto] = []
    for node in model.graph.node:
        node.ClearField("metadata_props")  # they name the exporting machine's files
        adds_bias = node.op_type == "Add" and node.input[1].endswith(".bias")
        if adds_bias:
            product = products[node.input[0]]
            nodes.remove(product)
            nodes.append(_int8_linear(product.input[0], bias=node.input[1], output=node.output[0]))
        else:
            nodes.append(node)

    used = dict.fromkeys(name for node in nodes for name in node.input)
    weights = [name for name in used if name.endswith((".weight", ".bias", SCALES))]
    constants = [one for one in model.graph.initializer if one.name in used and one.name not in weights]
    tokens = [helper.make_value_info(one.name, one.type) for one in (*model.graph.input, *model.graph.output)]
    inputs = [tokens[0], *map(helper.make_empty_tensor_value_info, weights)]
    for constant in constants:
        constant.ClearField("metadata_props")
    graph = helper.make_graph(nodes, "block", inputs, tokens[1:], constants)
    operator_sets = [helper.make_opsetid("", OPSET), helper.make_opsetid(MICROSOFT, 1)]
    return helper.make_model(graph, opset_imports=operator_sets, ir_version=IR_VERSION)


def _int8_linear(activations: str, bias: str, output: str) -> onnx.NodeProto:
    weight = bias.replace(".bias", ".weight")
    no_zero_point = ""
    inputs = [activations, weight, weight + SCALES, no_zero_point, bias]
    return helper.make_node(INT8_LINEAR, inputs, [output], domain=MICROSOFT)


if __name__ == "__main__":
    onnx.save(as_template(exported_block()), BLOCK_FILE)
