"""Models that ExecuTorch exports here and now: looked at, given new weights, and run on its runtime."""

import copy
import importlib
from collections import Counter, OrderedDict
from contextlib import nullcontext
from functools import cache

import numpy as np
import pytest
from safetensors.numpy import save_file

import pyschema
from pyschema.executorch import (
    diff_files,
    inspect_file,
    map_weights,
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


def exporter(decoder, model, backend, folder, external=False, **options):
    """The function that `map_weights` takes. Like a user's, it loads the weights into the model itself."""

    def export(weights):
        model.load_state_dict(weights)
        decoder.export(model, folder / "second.pte", backend, external, **options)
        return open_program(folder / "second.pte", [folder / "second.ptd"] * external)

    return export


@pytest.mark.parametrize(("backend", "external"), [("portable", True), ("xnnpack", False), ("xnnpack", True)])
def test_replace_gives_the_outputs_of_a_fresh_export(decoder, models, exported, backend, external, tmp_path):
    path, data, _ = exported("old", backend, external)
    fresh = exported("new", backend, False)[0]
    old, new = (models[age].state_dict() for age in ("old", "new"))
    weight_map = map_weights(
        path, exporter(decoder, models["old"], backend, tmp_path, external), old, data=data
    )
    save_file({key: value.numpy() for key, value in old.items()}, tmp_path / "old.safetensors")
    assert diff_files(path, tmp_path / "old.safetensors", map=weight_map).exit_status == 0
    output, new_data = tmp_path / "new.pte", [tmp_path / "new.ptd"] * external
    result = replace_weights(path, new, output, map=weight_map, data=data, data_output=new_data)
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
    with pytest.raises(pyschema.Error, match=r"'q.weight' is not stored as --names has it"):
        replace_weights(path, new, tmp_path / "new.pte", names=old, data=data)
    whole, lean, weights = (tmp_path / name for name in ("whole.pte", "lean.pte", "lean.ptd"))
    merge(path, data, whole)
    split(whole, lean, weights)
    np.testing.assert_equal(outputs(decoder, lean, [weights]), outputs(decoder, path, data))


def replaced_and_run(decoder, model, x, backend, path, keys="*"):
    """Export and map a model, then give it random weights. Returns what the runtime and torch make of `x`."""
    torch, inputs = need_module("torch"), {"forward": (x,)}
    decoder.export(model.eval(), path, backend, inputs=inputs)
    weight_map = map_weights(
        path, exporter(decoder, model, backend, path.parent, inputs=inputs), model.state_dict(), keys=keys
    )
    new = copy.deepcopy(model).requires_grad_(False)
    for name, parameter in new.named_parameters():
        if name in weight_map.keys:
            torch.nn.init.normal_(parameter, std=0.3)
    replace_weights(path, new.state_dict(), path, map=weight_map)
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


def test_a_head_is_mapped_on_a_body_with_a_fused_batch_norm(decoder, tmp_path):
    torch = need_module("torch")
    layers = OrderedDict(
        conv=torch.nn.Conv2d(3, 4, 3), norm=torch.nn.BatchNorm2d(4), head=torch.nn.Linear(3, 2)
    )
    job = decoder, torch.nn.Sequential(layers), torch.randn(1, 3, 5, 5), "xnnpack", tmp_path / "m.pte"
    with pytest.raises(pyschema.Error, match=r"(?s)go into .*Conv2d.*narrowed.*'conv.weight'"):
        replaced_and_run(*job)
    np.testing.assert_allclose(*replaced_and_run(*job, keys="head.*"), atol=1e-4)


@pytest.mark.parametrize(
    ("backend", "dtype", "works"),
    [
        ("portable", "bfloat16", True),
        ("xnnpack", "float16", True),
        ("int8", "float32", False),
    ],
)
def test_replace_equals_a_fresh_export_or_is_refused(decoder, backend, dtype, works, tmp_path):
    torch = need_module("torch")
    torch.manual_seed(0)
    dtype, path, fresh, output = getattr(torch, dtype), *(tmp_path / f"{name}.pte" for name in "abc")
    old, new = (torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Linear(8, 4)).to(dtype) for _ in range(2))
    inputs = {"forward": (torch.randn(1, 8, dtype=dtype),)}
    decoder.export(old, path, backend, inputs=inputs)
    decoder.export(new, fresh, backend, inputs=inputs)
    export = exporter(decoder, old, backend, tmp_path, inputs=inputs)
    for facts in (
        lambda: {"map": map_weights(path, export, old.state_dict())},
        lambda: {"names": old.state_dict()},
    ):
        with nullcontext() if works else pytest.raises(pyschema.Error, match="int8"):
            replace_weights(path, new.state_dict(), output, **facts())
            assert diff_files(output, fresh).exit_status == 0
