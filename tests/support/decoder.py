"""A small decoder with a KV cache and two methods, exported by ExecuTorch. For witness tests only."""

import copy

import torch
from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import (
    XNNPACKQuantizer,
    get_symmetric_quantization_config,
)
from executorch.devtools.backend_debug import get_delegation_info
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes.external_constants_pass import delegate_external_constants_pass_unlifted
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

WORDS, WIDTH, LENGTH = 24, 16, 8
INPUTS = {
    "prefill": (torch.tensor([3, 1, 4]), torch.tensor([0, 1, 2])),
    "decode": (torch.tensor([5]), torch.tensor([3])),
}


class Decoder(nn.Module):
    """One layer, whose head is tied to its embedding. Before training, its biases are all zeros."""

    def __init__(self, seed, trained):
        super().__init__()
        torch.manual_seed(seed)
        self.tok, self.norm = nn.Embedding(WORDS, WIDTH), nn.LayerNorm(WIDTH)
        self.q, self.k, self.v = (nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.up, self.down = nn.Linear(WIDTH, 2 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)
        self.head = nn.Linear(WIDTH, WORDS, bias=False)
        self.head.weight = self.tok.weight
        for name in ("k_cache", "v_cache"):
            self.register_buffer(name, torch.zeros(LENGTH, WIDTH), persistent=False)
        for name, parameter in self.named_parameters():
            if trained:
                nn.init.normal_(parameter, std=0.3)
            elif name.endswith("bias"):
                nn.init.zeros_(parameter)

    def forward(self, tokens, positions):
        x = self.tok(tokens)
        h = self.norm(x)
        self.k_cache.index_put_((positions,), self.k(h))
        self.v_cache.index_put_((positions,), self.v(h))
        scores = self.q(h) @ self.k_cache.t() / WIDTH**0.5
        scores = scores.masked_fill(torch.arange(LENGTH) > positions[:, None], -1e9)
        x = x + scores.softmax(-1) @ self.v_cache
        return self.head(x + self.down(self.up(x).relu()))


def export(model, path, backend, external=False, inputs=INPUTS):
    """Write `path`, and beside it a .ptd file if `external`. Returns how each method was partitioned."""
    programs = {}
    for method, arguments in inputs.items():
        module = torch.export.export(copy.deepcopy(model).eval().requires_grad_(False), arguments).module()
        if backend == "int8":
            config = get_symmetric_quantization_config(is_per_channel=True, is_dynamic=True)
            module = prepare_pt2e(module, XNNPACKQuantizer().set_global(config))
            module(*arguments)
            module = convert_pt2e(module)
        if external:
            delegate_external_constants_pass_unlifted(module, lambda _: path.stem)
        programs[method] = torch.export.export(module, arguments)
    partitioners = {"portable": [], "vulkan": [VulkanPartitioner({"force_fp16": True})]}.get(
        backend, [XnnpackPartitioner()]
    )
    edge = to_edge_transform_and_lower(programs, partitioner=partitioners)
    accounts = {method: get_delegation_info(edge.exported_program(method).graph_module) for method in inputs}
    config = ExecutorchBackendConfig(
        external_constants=(lambda node: None if "cache" in node.name else path.stem) if external else False,
        passes=[InitializedMutableBufferPass(["cache"])],
    )
    program = edge.to_executorch(config)
    path.write_bytes(program.buffer)
    program.write_tensor_data_to_file(str(path.parent))
    return accounts
