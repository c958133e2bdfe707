"""Export a two-layer perceptron for ExecuTorch with numpy alone: mlp.pte, and its weights in mlp.ptd."""

import numpy as np

from pyschema.executorch import ProgramBuilder

random = np.random.default_rng(0)
builder = ProgramBuilder()
forward = builder.method("forward")

x = forward.input((1, 4))
for layer, inputs, outputs in [("fc1", 4, 8), ("fc2", 8, 3)]:
    weight = forward.external(f"{layer}.weight", random.standard_normal((inputs, outputs), np.float32))
    bias = forward.external(f"{layer}.bias", random.standard_normal(outputs, np.float32))
    x = forward.call("aten::addmm.out", bias, x, weight, 1, 1, out=forward.tensor((1, outputs)))
    if layer == "fc1":
        x = forward.call("aten::relu.out", x, out=forward.tensor((1, outputs)))
forward.output(x)

builder.save("mlp.pte", data="mlp.ptd")
