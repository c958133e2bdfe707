"""Tensors that share planned memory, rightly and wrongly, and state that has no name."""

import copy

import numpy as np
import pytest

from pyschema import schema as s
from pyschema.executorch import ProgramBuilder, ProgramFile, program_problems
from pyschema.executorch.program.accesses import accesses_of
from pyschema.executorch.program.memory_trace import MemoryTrace
from tests.support import need_module
from tests.support.weights import SAMPLES


def state_values(plan):
    return MemoryTrace(plan, accesses_of(plan)).state()


class Plan:
    """A method whose tensors of four floats lie where the test puts them."""

    def __init__(self):
        self.builder = ProgramBuilder()
        self.builder.program.constant_segment = s.SubsegmentOffsets(0, [0])
        self.builder.program.segments = [s.DataSegment()]
        self.method = self.builder.method()
        self.steps = self.method.plan.chains[0].instructions
        self.x = self.method.input((4,))

    def at(self, offset, size=4):
        value = self.method.tensor((size,))
        value.table.allocation_info.memory_offset_low = offset
        return value

    def call(self, name, *arguments, to):
        return self.method.call(name if "::" in name else f"aten::{name}.out", *arguments, out=self.at(to))

    def jump(self, condition, target):
        self.steps.append(s.Instruction(s.JumpFalseCall(self.method.add(condition).index, target)))

    def victims(self, *outputs):
        self.method.output(*outputs)
        self.method.plan.non_const_buffer_sizes[1] = 1024
        problems = program_problems(self.builder.program)
        assert all("overlaps" in problem.message for problem in problems), problems
        return [int(problem.path.split("[")[2].split("]")[0]) for problem in problems]


@pytest.fixture
def plan():
    return Plan()


@pytest.mark.parametrize(("offset", "clashes"), [(16, True), (28, True), (32, False)])
def test_a_tensor_keeps_its_bytes_until_its_last_use(plan, offset, clashes):
    a = plan.call("sin", plan.x, to=16)
    b = plan.call("cos", plan.x, to=offset)
    assert plan.victims(plan.call("mul", a, b, to=64)) == [a.index] * clashes


def test_an_output_is_needed_to_the_end(plan):
    a = plan.call("sin", plan.x, to=16)
    assert plan.victims(a, plan.call("cos", plan.x, to=16)) == [a.index]


def test_inputs_are_set_one_after_another(plan):
    y = plan.at(0)
    plan.method.plan.inputs.append(y.index)
    assert plan.victims(plan.call("mul", plan.x, y, to=64)) == [plan.x.index]


@pytest.mark.parametrize(
    ("operator", "offset", "clashes"),
    [("relu", 0, False), ("relu", 4, True), ("permute_copy", 0, True), ("my::kernel.out", 0, False)],
)
def test_an_output_in_the_place_of_its_input(plan, operator, offset, clashes):
    assert plan.victims(plan.call(operator, plan.x, to=offset)) == [plan.x.index] * clashes


def test_an_input_that_was_used_up_in_place_is_gone(plan):
    a = plan.call("relu", plan.x, to=0)
    assert plan.victims(plan.call("mul", a, plan.x, to=64)) == [plan.x.index]


@pytest.mark.parametrize("static", [True, False])
@pytest.mark.parametrize("clashes", [True, False])
def test_a_view_keeps_its_base_alive(plan, static, clashes):
    a, view = plan.call("sin", plan.x, to=16), plan.at(16)
    if not static:
        view.table.allocation_info = None
        plan.method.call("executorch_prim::et_view.default", a, [4], out=view)
        del plan.steps[-1].instr_args.args[-1]
    b = plan.call("cos", plan.x, to=24 if clashes else 32)
    assert len(plan.victims(plan.call("mul", view, b, to=64))) == clashes


def test_pieces_may_be_written_straight_into_the_tensor_that_joins_them(plan):
    pieces = [plan.call("sin", plan.x, to=16), plan.call("cos", plan.x, to=32)]
    whole = plan.method.call("aten::_cat_nop.out", pieces, 0, out=plan.at(16, 8))
    assert plan.victims(whole, *pieces) == []


@pytest.mark.parametrize("in_order", [True, False])
def test_a_stock_join_needs_its_pieces_in_their_own_places(plan, in_order):
    pieces = [plan.call("sin", plan.x, to=16), plan.call("cos", plan.x, to=32)]
    whole = plan.method.call("aten::cat.out", pieces[:: 1 if in_order else -1], 0, out=plan.at(16, 8))
    assert bool(plan.victims(whole)) != in_order


@pytest.mark.parametrize(("offset", "clashes"), [(64, True), (16, False)])
def test_the_rows_that_a_loop_has_filled_are_kept(plan, offset, clashes):
    rows = plan.at(64, 8)
    row = plan.call("cos", plan.call("sin", plan.x, to=offset), to=32)
    plan.method.call("executorch_prim::et_copy_index.tensor", rows, row, 0)
    del plan.steps[-1].instr_args.args[-1]
    plan.jump(plan.method.call("executorch_prim::eq.Scalar", 0, 1, out=plan.method.add(False)), 0)
    assert plan.victims(rows) == [rows.index] * clashes


def test_a_custom_kernel_may_have_working_memory_that_nothing_wrote(plan):
    plan.method.call("aten::cat.out", [plan.x, plan.x], 0, out=plan.at(16, 8))
    plan.call("sin", plan.x, to=16)
    result = plan.call("my::kernel.out", plan.x, plan.at(16, 8), to=64)
    assert plan.victims(plan.call("cos", result, to=16)) == []
    assert state_values(plan.method.plan) == set()


@pytest.mark.parametrize("needed_afterwards", [True, False])
def test_one_branch_may_reuse_what_only_the_other_needs(plan, needed_afterwards):
    a = plan.call("sin", plan.x, to=16)
    plan.jump(plan.method.input((), "?"), 4)
    plan.method.plan.values[-1].val.allocation_info.memory_offset_low = 512
    plan.call("cos", plan.x, to=16)
    plan.jump(False, 5)
    plan.call("exp", a, to=64)
    assert plan.victims(*[a] * needed_afterwards) == [a.index] * needed_afterwards


@pytest.mark.parametrize(("offset", "clashes"), [(16, True), (32, False)])
def test_a_loop_needs_its_operands_again(plan, offset, clashes):
    a = plan.call("sin", plan.x, to=16)
    b = plan.call("cos", a, to=48)
    c = plan.call("exp", b, to=offset)
    done = plan.method.call("aten::any.all_out", c, out=plan.method.tensor((), "?"))
    done.table.allocation_info.memory_offset_low = 48
    plan.jump(done, 1)
    assert plan.victims(c) == [a.index] * clashes


@pytest.mark.parametrize(
    ("scratch", "output", "victim"), [(128, 64, None), (0, 64, 0), (16, 64, 1), (128, 16, 1)]
)
def test_a_delegates_output_and_scratch(plan, scratch, output, victim):
    a, b = plan.call("sin", plan.x, to=16), plan.at(output)
    plan.method.delegate("Backend", b"", plan.x, b)
    plan.steps[-1].instr_args.scratch = [s.DelegateScratch(s.AllocationDetails(1, scratch), 16)]
    assert plan.victims(a, b) == ([] if victim is None else [victim])


@pytest.mark.parametrize("clashes", [True, False])
def test_a_cache_without_a_name_is_state_and_outlives_the_run(plan, clashes):
    cache = plan.at(16)
    new = plan.call("mul", cache, plan.x, to=32)
    plan.method.call("aten::copy_", cache, new, False)
    result = plan.call("cos", new, to=16 if clashes else 48)
    assert plan.victims(result) == [cache.index] * clashes
    assert state_values(plan.method.plan) == {cache.index}


def test_an_initial_state_must_survive_until_it_is_read():
    program = ProgramFile(SAMPLES / "mutable_state.pte").program
    values = [value.val for value in program.execution_plan[0].values]
    assert state_values(program.execution_plan[0]) == {1, 2}
    values[program.execution_plan[0].inputs[0]].allocation_info = copy.copy(values[1].allocation_info)
    assert "values[1].val.allocation_info: overlaps" in str(program_problems(program)[0])


def exported(config):
    """A model with a cache, views, a condition and a loop, as ExecuTorch's own exporter plans it."""
    torch, exir = need_module("torch"), need_module("executorch.exir")
    loop = need_module("torch._higher_order_ops.map").map

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("cache", torch.zeros(4, 4))

        def forward(self, x, position):
            self.cache[position] = x.sin().view(1, 4)
            rows = loop(lambda row, y: (row + y).cos().view(2, 2).exp().view(4), self.cache * 2, x.view(4))
            chosen = torch.cond(x.sum() > 0, lambda y: y.relu() + 1, lambda y: y.tanh() * 2, (rows,))
            return (chosen + rows).view(16).sigmoid(), x.view(4)

    program = torch.export.export(Model(), (torch.ones(2, 2), torch.tensor([1])))
    return s.Program.from_bytes(
        exir.to_edge(program).to_executorch(exir.ExecutorchBackendConfig(**config)).buffer
    )


@pytest.mark.witness
@pytest.mark.parametrize("config", [{}, {"run_reinplace_pass": True}], ids=["plain", "in place"])
def test_the_exporters_own_plan_raises_no_alarm(config):
    program = exported(config)
    (plan,) = program.execution_plan
    assert program_problems(program) == []
    assert [np.prod(plan.values[index].val.sizes) for index in state_values(plan)] == [16]
