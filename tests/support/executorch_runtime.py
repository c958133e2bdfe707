"""Running programs on ExecuTorch's own runtime."""

from tests.support import need_module


def load(pte, ptd=None):
    need_module("torch")
    bindings = need_module("executorch.extension.pybindings.portable_lib")
    return bindings._load_for_executorch(str(pte), None if ptd is None else str(ptd))


def run(module, *inputs, method="forward"):
    """Call a method with arrays and scalars, and return the same."""
    torch = need_module("torch")
    inputs = [torch.from_numpy(each.copy("K")) if hasattr(each, "dtype") else each for each in inputs]
    return [
        each.numpy().copy() if hasattr(each, "numpy") else each for each in module.run_method(method, inputs)
    ]


def assert_recorded_outputs(module, runs):
    """Replay the `runs` of a corpus program."""
    torch = need_module("torch")

    def value(item):
        if not isinstance(item, dict):
            return item
        numbers = [float(each) if isinstance(each, str) else each for each in item["data"]]
        tensor = torch.tensor(numbers, dtype=getattr(torch, item["dtype"])).reshape(item["shape"])
        channels_last = item.get("dim_order") == [0, 2, 3, 1]
        return tensor.contiguous(memory_format=torch.channels_last) if channels_last else tensor

    assert runs
    for each in runs:
        outputs = module.run_method(each["method"], [value(item) for item in each["inputs"]])
        for found, wanted in zip(outputs, map(value, each["outputs"]), strict=True):
            if isinstance(wanted, torch.Tensor):
                torch.testing.assert_close(found, wanted, equal_nan=True)
            else:
                assert found == wanted
