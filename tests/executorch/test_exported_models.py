"""Models that ExecuTorch exports here and now: looked at, given new weights, and run on its runtime."""

import copy
import importlib
from collections import Counter, OrderedDict
from functools import cache

import numpy as np
import pytest
from safetensors.numpy import save_file

import pyschema
from pyschema.executorch import (
    diff_files,
    inspect_file,
    merge,
    open_data,
    open_program,
    replace_weights,
    split,
    verify_file,
)
from tests.support import need_module
from tests.support.executorch_runtime import load, run

pytestmark = [pytest.mark.witness, pytest.mark.filterwarnings("ignore")]

STORAGES = pytest.mark.parametrize("external", [False, True], ids=["embedded", "external"])


@pytest.fixture(scope="module")
def decoder():
    need_module("executorch.exir")
    return importlib.import_module("tests.support.decoder")


@pytest.fixture(scope="module")
def models(decoder):
    return {"old": decoder.Decoder(0, trained=False), "new": decoder.Decoder(1, trained=True)}


@pytest.fixture(scope="module")
def exported(decoder, models, tmp_path_factory):
    """Gives a program, its data files and ExecuTorch's account of it. Each is exported once."""

    @cache
    def export(age, backend, external):
        path = tmp_path_factory.mktemp("export") / "model.pte"
        accounts = decoder.export(models[age], path, backend, external)
        return path, [path.with_suffix(".ptd")] * external, accounts

    return export


def outputs(decoder, path, data=()):
    """Each method is called twice, at different positions, so that its cache counts too."""
    module = load(path, *data)
    return [
        run(module, tokens.numpy() + step, positions.numpy() + step, method=method)[0]
        for method, (tokens, positions) in decoder.INPUTS.items()
        for step in (0, 1)
    ]


@STORAGES
@pytest.mark.parametrize("backend", ["portable", "xnnpack", "int8"])
def test_inspect_agrees_with_executorchs_account(exported, backend, external):
    path, data, accounts = exported("old", backend, external)
    assert verify_file(path, data).ok
    report = inspect_file(path)
    assert sorted(report.external_keys) == sorted(open_data(*data))
    assert sorted(method.name for method in report.methods) == sorted(accounts)
    for method in report.methods:
        account = accounts[method.name]
        assert len(method.delegates) == account.num_delegated_subgraphs
        assert bool(method.delegates) == (backend != "portable")
        operators = account.delegation_by_operator
        # The account has "aten_mm_default" for "aten::mm.out". Writing the caches back is added after it.
        kernels = Counter()
        for name, count in (method.fallback if method.delegates else method.operators).items():
            kernels[name.partition(".")[0].replace("::", "_")] += count
        del kernels["aten_copy_"], kernels["executorch_prim_et_view"]
        left = Counter()
        for name, each in operators.items():
            if each.non_delegated and name not in ("getitem", "aten_view_copy_default"):
                left[next((ours for ours in kernels if f"aten_{name}_".count(f"{ours}_")), name)] += (
                    each.non_delegated
                )
        assert kernels == left
        if method.delegates:
            inside = sum((Counter(each.operators) for each in method.delegates), Counter())
            assert inside["FullyConnected"] == operators["aten_linear_default"].delegated == 6
            assert inside["Add"] == operators["aten_add_tensor"].delegated
            filters = [
                each for delegate in method.delegates for each in delegate.weights if len(each.shape) == 2
            ]
            assert [each.dtype for each in filters] == ["int8" if backend == "int8" else "float32"] * 6


@STORAGES
@pytest.mark.parametrize("backend", ["portable", "xnnpack"])
def test_replace_gives_the_outputs_of_a_fresh_export(decoder, models, exported, backend, external, tmp_path):
    path, data, _ = exported("old", backend, external)
    fresh = exported("new", backend, False)[0]
    old, new = (dict(models[age].named_parameters(remove_duplicate=False)) for age in ("old", "new"))
    output, new_data = tmp_path / "new.pte", [tmp_path / "new.ptd"] * external
    result = replace_weights(path, new, output, names=old, data=data, data_output=new_data)
    assert sorted(result.replaced) == sorted(new)
    assert verify_file(output, new_data).ok
    assert open_program(output).delegate_keys() == open_program(fresh).delegate_keys()
    wanted = outputs(decoder, fresh)
    np.testing.assert_equal(outputs(decoder, output, new_data), wanted)
    assert not np.allclose(outputs(decoder, path, data)[0], wanted[0])


@STORAGES
def test_quantized_weights_stop_the_job_but_survive_moving(decoder, models, exported, external, tmp_path):
    path, data, _ = exported("old", "int8", external)
    old, new = (models[age].state_dict() for age in ("old", "new"))
    with pytest.raises(pyschema.Error, match=r"'q.weight' seems to be quantized"):
        replace_weights(path, new, tmp_path / "new.pte", names=old, data=data)
    whole, lean, weights = (tmp_path / name for name in ("whole.pte", "lean.pte", "lean.ptd"))
    merge(path, data, whole)
    split(whole, lean, weights)
    np.testing.assert_equal(outputs(decoder, lean, [weights]), outputs(decoder, path, data))


def replaced_and_run(decoder, model, x, backend, path):
    """Export a model, then give it random weights. Returns what the runtime and torch make of `x`."""
    torch = need_module("torch")
    decoder.export(model.eval(), path, backend, inputs={"forward": (x,)})
    new = copy.deepcopy(model).requires_grad_(False)
    for parameter in new.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    replace_weights(path, new.state_dict(), path, names=model.state_dict())
    return run(load(path), x.numpy())[0], new(x).numpy()


def test_filters_that_xnnpack_rearranges(decoder, tmp_path):
    torch = need_module("torch")
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Conv2d(3, 4, 3),
        torch.nn.Conv2d(4, 8, 3, groups=4),
        torch.nn.Conv2d(8, 4, 1, groups=2),
        torch.nn.ConvTranspose2d(4, 6, 2, groups=2),
        torch.nn.PReLU(6),
        torch.nn.Flatten(2),
        torch.nn.Conv1d(6, 2, 3),
    )
    torch.nn.init.normal_(model[4].weight)
    found, wanted = replaced_and_run(decoder, model, torch.randn(1, 3, 8, 8), "xnnpack", tmp_path / "m.pte")
    np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_the_zero_biases_of_torchs_attention(decoder, tmp_path):
    torch = need_module("torch")

    class Attention(torch.nn.MultiheadAttention):
        def forward(self, x):
            return super().forward(x, x, x)[0]

    model, x = Attention(8, 2, batch_first=True), torch.randn(2, 3, 8)
    np.testing.assert_allclose(
        *replaced_and_run(decoder, model, x, "portable", tmp_path / "m.pte"), atol=1e-4
    )


def test_a_fused_batch_norm_stops_the_job(decoder, tmp_path):
    torch = need_module("torch")
    model = torch.nn.Sequential(OrderedDict(conv=torch.nn.Conv2d(3, 4, 3), norm=torch.nn.BatchNorm2d(4)))
    torch.nn.init.uniform_(model.norm.running_var, 0.5, 2)
    with pytest.raises(pyschema.Error, match=r"'conv.weight' .* fused"):
        replaced_and_run(decoder, model, torch.randn(1, 3, 5, 5), "xnnpack", tmp_path / "m.pte")


@pytest.mark.parametrize("backend", ["xnnpack", "int8"])
def test_a_fused_body_tells_whether_it_came_from_the_old_weights(decoder, backend, tmp_path):
    torch = need_module("torch")
    torch.manual_seed(0)
    layers = OrderedDict(conv=torch.nn.Conv2d(3, 8, 3), norm=torch.nn.BatchNorm2d(8, eps=3e-4))
    model, path = torch.nn.Sequential(layers).eval(), tmp_path / "m.pte"
    torch.nn.init.uniform_(model.norm.running_var, 0.5, 2)
    decoder.export(model, path, backend, inputs={"forward": (torch.randn(1, 3, 5, 5),)})
    old = model.state_dict()
    assert replace_weights(path, old, tmp_path / "new.pte", names=old).unverified == []
    wrong = old | {"norm.running_mean": old["norm.running_mean"] + 0.01}
    with pytest.raises(pyschema.Error, match="was not exported with"):
        replace_weights(path, wrong, tmp_path / "new.pte", names=wrong)


@pytest.mark.parametrize("backend", ["portable", "xnnpack"])
def test_adapters_that_start_as_zeros(decoder, backend, tmp_path):
    torch = need_module("torch")
    torch.manual_seed(0)

    class Adapted(torch.nn.Linear):
        def __init__(self):
            super().__init__(6, 6)
            self.lora_A, self.lora_B = torch.nn.Linear(6, 2, bias=False), torch.nn.Linear(2, 6, bias=False)
            torch.nn.init.zeros_(self.lora_B.weight)

        def forward(self, x):
            return super().forward(x) + self.lora_B(self.lora_A(x))

    model, x = torch.nn.Sequential(Adapted(), Adapted()), torch.randn(1, 3, 6)
    np.testing.assert_allclose(*replaced_and_run(decoder, model, x, backend, tmp_path / "m.pte"), atol=1e-4)


def test_vulkan_in_float16_equals_a_fresh_export(decoder, tmp_path):
    """The wheel has no Vulkan runtime, so the exporter is the witness."""
    torch = need_module("torch")
    old, new = (torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.Linear(2, 6)) for _ in range(2))
    path, fresh, inputs = tmp_path / "m.pte", tmp_path / "fresh.pte", {"forward": (torch.randn(1, 3, 4, 4),)}
    decoder.export(old, path, "vulkan", inputs=inputs)
    decoder.export(new, fresh, "vulkan", inputs=inputs)
    replace_weights(path, new.state_dict(), path, names=old.state_dict())
    assert open_program(path).delegate_keys() == open_program(fresh).delegate_keys() != {}
    assert diff_files(path, fresh).differences == []


def test_a_layer_that_is_also_fused_stops_the_job(decoder, tmp_path):
    torch = need_module("torch")
    torch.manual_seed(0)
    conv, norm, path = torch.nn.Conv2d(4, 4, 3, padding=1), torch.nn.BatchNorm2d(4), tmp_path / "m.pte"
    norm.weight.data = torch.tensor([2.0, -1.0, 0.1, -3.0])
    model = torch.nn.Sequential(OrderedDict(again=conv, norm=norm, relu=torch.nn.ReLU(), conv=conv))
    decoder.export(model, path, "xnnpack", inputs={"forward": (torch.randn(1, 4, 5, 5),)})
    old = {key: each.numpy() for key, each in model.state_dict().items() if "again" not in key}
    for key in ("conv.weight", "conv.bias"):
        with pytest.raises(pyschema.Error, match=f"'{key}' .* fused"):
            replace_weights(path, old | {key: old[key] + 1}, tmp_path / "new.pte", names=old)
    save_file(old, tmp_path / "old.safetensors")
    assert diff_files(path, tmp_path / "old.safetensors").differences == []


@STORAGES
@pytest.mark.parametrize("backend", ["portable", "xnnpack", "int8"])
def test_a_program_does_not_differ_from_its_checkpoint(models, exported, backend, external, tmp_path):
    path, data, _ = exported("old", backend, external)
    save_file(
        {key: each.numpy() for key, each in models["old"].state_dict().items()}, tmp_path / "w.safetensors"
    )
    found = diff_files(path, tmp_path / "w.safetensors")
    assert (found.differences, bool(found.not_compared)) == ([], backend == "int8")
    assert [diff_files(path, each).differences for each in data] == [[]] * external
