"""Programs with random faults, and how far the real runtime gets with each.

`python -m tests.support.mutants 2000 FILE...` prints the counts for more programs than the test tries.
"""

import copy
import dataclasses
import enum
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import pyschema
from pyschema import schema
from pyschema.executorch import ProgramFile, verify_file
from pyschema.executorch.format.dtypes import dtype_name
from tests.support import ROOT, need_module
from tests.support.damage import set_field, write_unchecked

# Outcomes that the file alone does not decide: they depend on kernels, backends, memory or the bindings.
BEYOND_THE_LOADER = {
    "ran",
    "failed in a kernel",
    "failed in a backend",
    "no such kernel or backend",
    "out of memory",
    "loaded, and a kernel gave a jump a wrong value",
    "loaded, but Python cannot make its inputs",
}
_NUMBERS = (-1, 0, 1, 2, 3, 4, 7, 11, 16, 99, 200, 2**31 - 1, 2**40, 2**62)
_VALUES = (schema.Null(), schema.Int(1), schema.Bool(False), schema.IntList([]), schema.TensorList([]), None)
_MEMORY = 1 << 30


def _fields(value, path="", kind=""):
    """Each field's path, the name that fields of the same meaning share, and its value."""
    if dataclasses.is_dataclass(value):
        children = [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
        named = [(name, f"{type(value).__name__}.{name}", child) for name, child in children]
    else:
        named = (
            [(number, f"{kind}[]", child) for number, child in enumerate(value)]
            if isinstance(value, list)
            else []
        )
    for name, child_kind, child in named:
        yield f"{path}{name}", child_kind, child
        yield from _fields(child, f"{path}{name}.", child_kind)


def _another(value, peers, chance):
    """A value for a field: often one that the same field has elsewhere, since those get furthest."""
    others = [peer for peer in peers if peer != value]
    if others and chance.random() < 0.4:
        return copy.deepcopy(chance.choice(others))
    if isinstance(value, bool):
        return not value
    if isinstance(value, enum.Enum):
        return chance.choice([*type(value), 9, 99])
    if isinstance(value, int):
        return chance.choice([*_NUMBERS, value - 1, value + 1, value + 16, *chance.choices(range(30), k=6)])
    if isinstance(value, str):
        return chance.choice([None, "", value + "\0x", value.ljust(100, "x")])
    if isinstance(value, list):
        return chance.choice([pyschema.absent(), [], value[1:], value[:-1], value[::-1], value + value[-1:]])
    if isinstance(value, schema.KernelTypes):
        return chance.choice([*_VALUES, pyschema.TagOnly(schema.KernelTypesTag.Null)])
    if isinstance(value, schema.InstructionArguments):
        numbers = chance.choices(range(12), k=2)
        return chance.choice(
            [schema.MoveCall(*numbers), schema.JumpFalseCall(*numbers), schema.FreeCall(numbers[0])]
        )
    return None


def _change_field(pte, path, chance):
    program, kinds = copy.deepcopy(pte.program), defaultdict(list)
    for field, kind, value in _fields(program):
        kinds[kind].append((field, value))
    peers = kinds[chance.choice(sorted(kinds))]
    field, old = chance.choice(peers)
    new = _another(old, [value for _, value in peers], chance)
    set_field(program, field, new)
    if program.to_bytes() == pte.program.to_bytes():
        return None
    write_unchecked(pte, program, path)
    return f"{field} = {new!r}"[:200]


def _change_byte(source, end, path, chance):
    """Zeros are mostly padding and high bytes, so the others are preferred."""
    data = bytearray(source.read_bytes())
    position = max(chance.choices(range(end), k=3), key=lambda each: data[each] != 0)
    data[position] = (
        data[position] + chance.choice([1, -1, 4, -4, 8, -8, 128, chance.randrange(1, 256)])
    ) % 256
    path.write_bytes(data)
    return f"byte {position} = {data[position]}"


def mutants(sources, count, folder, seed=0):
    """Yield (what was changed, program, data file or None). A data file lies beside its program."""
    chance = random.Random(seed)
    number = 0
    while number < count:
        source = chance.choice(sources)
        pte, path = ProgramFile(source), folder / f"{number}.pte"
        data = source.with_suffix(".ptd") if source.with_suffix(".ptd").exists() else None
        draw = chance.random()
        if data and draw < 0.2:
            changed = path.with_suffix(".ptd")
            end = ProgramFile(source, data).data.files[0].header.flatbuffer_end
            change, path, data = f"data {_change_byte(data, end, changed, chance)}", source, changed
        elif draw < 0.3:
            change = _change_byte(source, pte.program_size, path, chance)
        else:
            try:
                change = _change_field(pte, path, chance)
            except pyschema.EncodeError:  # The value does not fit the field.
                continue
        if change:
            number += 1
            yield f"{source.name}: {change}", path, data


def verdict_on(path, data):
    """`refused`, `passed`, or `warned` where verify passes the program but says what else it needs."""
    try:
        verdict = verify_file(path, [data] if data else [])
    except pyschema.Error:
        return "refused"
    if not verdict.ok:
        return "refused"
    needs_more = verdict.unchecked_keys or verdict.supplied_state or verdict.methods_that_return_lists
    return "warned" if needs_more else "passed"


def outcomes(files):
    """For each (program, data file), how the real runtime fares with every method."""
    need_module("executorch")
    with tempfile.TemporaryDirectory() as folder:
        jobs = Path(folder, "jobs.json")
        jobs.write_text(json.dumps(files, default=str))
        script = f"from {__spec__.name} import _answer; _answer({str(jobs)!r})"
        subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True, capture_output=True)
        return json.loads(jobs.read_text())


def _answer(jobs):
    need_module("torch").set_num_threads(1)
    need_module("executorch.extension.pybindings.portable_lib")
    Path(jobs).write_text(json.dumps([_outcome(*job) for job in json.loads(Path(jobs).read_text())]))


def _outcome(path, data):
    """Try one program in a child process, since a crash is among the answers."""
    with tempfile.TemporaryFile() as log:
        if not (child := os.fork()):
            try:
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
                signal.alarm(20)
                import resource  # Windows has none.

                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                resource.setrlimit(resource.RLIMIT_DATA, (2 * _MEMORY, 2 * _MEMORY))
                _try(path, data)
                os._exit(0)
            except BaseException as error:
                os.write(2, repr(error).encode())
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        log.seek(0)
        stage, _, text = log.read().decode(errors="replace").rpartition("stage: ")[2].partition("\n")
    if status < 0 and stage == "loading" and _loads_without_delegates(path, data):
        return "failed in a backend"
    return "ran" if status == 0 else _failure(stage, text, crashed=status < 0)


def _loads_without_delegates(path, data):
    """A crash leaves no message, so this tells whether it was in a backend."""
    if verdict_on(path, data) == "refused":
        return False
    pte = ProgramFile(path)
    if not list(pte.delegates()):
        return False
    for plan in pte.program.execution_plan:
        plan.delegates = []
    with tempfile.TemporaryDirectory() as folder:
        bare = write_unchecked(pte, pte.program, Path(folder, "bare.pte"))
        return not _outcome(str(bare), data).endswith("while loading")


def _failure(stage, text, crashed):
    if "bad_alloc" in text or "MemoryError" in text or "can't allocate" in text:
        return "out of memory"
    if "Missing operator" in text or "is not registered" in text:
        return "no such kernel or backend"
    if "Instruction execution limit" in text or "Unsupported JF EValue type" in text:
        return "loaded, and a kernel gave a jump a wrong value"
    if stage == "making inputs" or "contiguous or channels-last" in text:
        return "loaded, but Python cannot make its inputs"
    if "Init failed for backend" in text or "CALL_DELEGATE execute failed" in text:
        return "failed in a backend"
    # While it executes, the runtime itself reads no tensor but a jump's, and it checks that one for null.
    if "KernelCall failed" in text or (crashed and stage == "executing"):
        return "failed in a kernel"
    return f"{'crashed' if crashed else 'refused'} while {stage}"


def _try(path, data):
    bindings = need_module("executorch.extension.pybindings.portable_lib")

    def enter(stage):
        os.write(2, f"stage: {stage}\n".encode())

    enter("loading")
    bindings._load_program(path, program_verification=bindings.Verification.InternalConsistency)
    module = bindings._load_for_executorch(path, data)
    for name in module.method_names():
        enter("loading")
        if module.method_meta(name).num_inputs():
            try:
                module.plan_execute(name)
            except RuntimeError as error:  # Once it is loaded, it stops for want of inputs.
                if "'load'" in str(error) or "0x12" not in str(error):
                    raise
        enter("making inputs")
        inputs = _inputs(path, name)
        if data:  # Only the interface that does everything in one call takes a data file.
            enter("executing")
            module.run_method(name, inputs)
            continue
        method = bindings._load_program(path).load_method(name)
        for _ in range(2):
            enter("setting inputs")
            method.set_inputs(inputs)
            enter("executing")
            method.execute()


def _inputs(path, name):
    """Ones in each tensor, and for any other input the value that it was exported with."""
    torch = need_module("torch")
    pte = ProgramFile(path)
    plan, inputs = pte.method(name), []
    for index in plan.inputs:
        if isinstance(tensor := plan.values[index].val, schema.Tensor):
            ones = torch.ones([tensor.sizes[dim] for dim in tensor.dim_order])
            ones = ones.to(getattr(torch, dtype_name(tensor.scalar_type)))
            inputs.append(ones.permute([tensor.dim_order.index(dim) for dim in range(ones.dim())]))
        else:
            inputs.append(pte.value(index, name))
    return inputs


def main(count, *sources):
    with tempfile.TemporaryDirectory() as folder:
        made = list(mutants([Path(each).resolve() for each in sources], int(count), Path(folder), seed=1))
        results = outcomes([files for _, *files in made])
        counts = Counter()
        for (change, *files), outcome in zip(made, results, strict=True):
            verdict = verdict_on(*files)
            counts[verdict, outcome] += 1
            if verdict == "passed" and outcome not in BEYOND_THE_LOADER:
                print(f"passed, but {outcome}: {change}")
    for (verdict, outcome), number in sorted(counts.items()):
        print(f"{number:6}  verify {verdict}; {outcome}")


if __name__ == "__main__":
    main(*sys.argv[1:])
