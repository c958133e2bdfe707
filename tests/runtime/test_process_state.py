"""Reading leaves the collector as others expect it, and no depth overflows a stack."""

import gc
import subprocess
import sys
import threading

import pytest

import pyschema
from tests.support import ROOT, load_text

Node = load_text("table Node { next: Node; all: [Node]; n: int; } root_type Node;").root
WIDE = Node(all=[Node(n=n) for n in range(5000)])
DATA, TEXT = WIDE.to_bytes(), WIDE.to_json()
JOBS = {
    "from_bytes": lambda: Node.from_bytes(DATA),
    "materialize": lambda: pyschema.materialize(Node.view(DATA)),
    "from_json": lambda: Node.from_json(TEXT),
    "to_json": WIDE.to_json,
    "to_dict": WIDE.to_dict,
}
every_job = pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)


def run_script(script):
    """A crash or a fork must not take the test process with it, and pytest's own threads must be absent."""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


@every_job
@pytest.mark.parametrize("is_enabled", [True, False])
def test_the_collector_is_left_as_it_was(job, is_enabled):
    (gc.enable if is_enabled else gc.disable)()
    try:
        job()
        for read, damaged in ((Node.from_bytes, DATA[:-9]), (Node.from_json, TEXT[:-9])):
            with pytest.raises(pyschema.DecodeError):
                read(damaged)
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()


@pytest.mark.posix("needs setitimer")
def test_ctrl_c_leaves_the_collector_on():
    script = """if True:
        import gc, signal
        from tests.runtime.test_process_state import JOBS

        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        for name, job in [*JOBS.items()] * 5:
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.002)
                while True:
                    job()
            except KeyboardInterrupt:
                print(name, gc.isenabled())
    """
    assert run_script(script) == [f"{name} True" for name in JOBS] * 5


@every_job
def test_the_collector_is_not_paused_while_another_thread_runs(job, monkeypatch):
    pauses = []
    monkeypatch.setattr(gc, "disable", lambda: pauses.append(1))
    thread = threading.Thread(target=job)
    thread.start()
    thread.join()
    assert pauses == []


@pytest.mark.posix("needs fork")
def test_a_child_forked_while_a_thread_reads_has_its_collector():
    script = """if True:
        import gc, os, threading, warnings
        from pyschema.schema import Program

        warnings.simplefilter("ignore")
        inside, forked = threading.Event(), threading.Event()

        class SlowSegments(tuple):
            def __iter__(self):
                inside.set()
                forked.wait()
                return super().__iter__()

        reader = threading.Thread(target=Program.from_dict, args=[{"segments": SlowSegments([{}])}])
        reader.start()
        assert inside.wait(60)
        if not os.fork():
            print(gc.isenabled(), flush=True)
            os._exit(0)
        os.wait()
        forked.set()
    """
    assert run_script(script) == ["True"]


@pytest.mark.parametrize(("stack_size", "depth"), [(256 << 10, 128), (512 << 10, 10**9)])
def test_no_limit_lets_depth_overflow_the_stack(stack_size, depth):
    script = f"""if True:
        import struct, sys, threading
        import pyschema
        from tests.support import load_text

        Node = load_text("table Node {{ next: Node; all: [Node]; }} root_type Node;").root
        limits, count = pyschema.Limits(depth={depth}), 20_000
        links = b"".join(struct.pack("<iI", 8 + 8 * n, 4) for n in range(count))
        data = struct.pack("<I4H", 12, 6, 8, 4, 0) + links + struct.pack("<i2H", -4, 4, 4)
        cycle, listed, looped = Node(), Node(), {{}}
        cycle.next, listed.all, looped["all"] = cycle, [listed], [looped]
        jobs = [
            lambda: Node.from_bytes(data, limits=limits),
            lambda: pyschema.materialize(Node.view(data, limits=limits)),
            lambda: pyschema.buffer_end(Node, data, limits=limits),
            lambda: cycle.to_bytes(limits=limits),
            lambda: listed.to_bytes(limits=limits),
            lambda: cycle.to_json(limits=limits),
            lambda: listed.to_dict(limits=limits),
            lambda: pyschema.flex.dumps(looped, limits=limits),
            lambda: Node.from_dict(looped, limits=limits),
            lambda: Node.from_json("{{all:[" * count + "]}}" * count, limits=limits),
            lambda: Node.from_json('{{"next":' * 1000 + "{{}}" + "}}" * 1000, limits=limits),
            lambda: pyschema.flex.loads(bytes([1, 0, 40, 2, 40, 1]), limits=limits),
            lambda: Node.from_json("{{next:" * 2000 + "{{}}" + "}}" * 2000, limits=limits),
        ]

        def run():
            for job in jobs:
                try:
                    job()
                except pyschema.Error as error:
                    print(type(error).__name__, flush=True)

        threading.stack_size({stack_size})
        thread = threading.Thread(target=run)
        thread.start()
        thread.join()
    """
    assert run_script(script) == ["OverLimit"] * 3 + ["EncodeError"] * 5 + ["DecodeError"] * 5


DEEP_EDIT = """
import sys, threading, pyschema
from tests.support import load_text

T = load_text("union U { T } table T { n: int; us: [U]; }")["T"]
sys.setrecursionlimit(10_000)
value = T(1)
for _ in range(499):
    value = T(1, [value])
data = bytearray(value.to_bytes(limits=pyschema.Limits(depth=500)))

def edit():
    try:
        T.view(data, writable=True, limits=pyschema.Limits(depth=int(sys.argv[2]))).n = 2
        print("edited")
    except pyschema.EncodeError as error:
        print(error)

threading.stack_size(int(sys.argv[1]))
threading.Thread(target=edit).start()
"""


@pytest.mark.parametrize(
    ("stack", "depth", "outcome"), [(1 << 18, 128, "Limits(depth"), (1 << 19, 500, "edited")]
)
def test_the_search_for_shared_parts_keeps_to_the_depth_limit(stack, depth, outcome):
    command = [sys.executable, "-c", DEEP_EDIT, str(stack), str(depth)]
    assert outcome in subprocess.run(command, check=True, capture_output=True, text=True).stdout
