"""Reading seeded, damaged buffers in a process whose memory and time are capped."""

import faulthandler
import os
import pickle
import random
import subprocess
import sys

import pyschema
from tests.support import ROOT

MEMORY_BYTES = 1 << 30
SECONDS_FOR_ONE = 20


def damage(buffer, seed):
    """`buffer` with up to three faults, most of them aimed at what could be an offset or a length."""
    rng, data = random.Random(seed), bytearray(buffer)
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        if len(data) < 8:
            break
        width = rng.choice([1, 2, 4, 4, 8])
        at = rng.randrange(len(data) // width) * width
        old, rest = int.from_bytes(data[at : at + width], "little"), len(data) - at
        top = 1 << 8 * width
        match rng.randrange(12):
            case 0:
                del data[rng.choice([at, -rng.randint(1, 8)]) :]
                continue
            case 1:
                source = rng.randrange(len(data) // 4) * 4
                data[at : at + 16] = data[source : source + 16]
                continue
            case 2 | 3:
                new = old ^ 1 << rng.randrange(8 * width)
            case 4 | 5 | 6:
                new = old + rng.choice([-8, -4, -2, -1, 1, 2, 4, 8])
            case 7 | 8:
                new = rng.choice([rest, rest // 4, rest // 8, -rest, -at]) + rng.randint(-8, 4)
            case 9:
                new = rng.randrange(rest + 4) & ~3
            case _:
                new = rng.choice([0, 0, 1, 4, -1, -4, top // 2, top // 2 - 1, top // 4, top // 4 + 1])
        data[at : at + width] = (new % top).to_bytes(width, "little")
    return bytes(data)


def read_damaged(jobs):
    """For each (schema's path, buffer, seeds), the seeds whose damage we accept. Any other outcome fails."""
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-m", __name__]
    done = subprocess.run(command, input=pickle.dumps(jobs), cwd=ROOT, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-3000:]
    return pickle.loads(done.stdout)


def _read(read, data):
    try:
        return read(data)
    except pyschema.DecodeError as error:
        assert str(error)
        return None


def _accepted(path, buffer, seeds):
    root, accepted = pyschema.load(path).root, []
    for seed in seeds:
        faulthandler.dump_traceback_later(SECONDS_FOR_ONE, exit=True)
        data = damage(buffer, seed)
        try:
            if (value := _read(root.from_bytes, data)) is not None:
                accepted.append(seed)
                if seed % 4 == 1:
                    _write(value)
            if seed % 4 == 0 and (view := _read(root.view, data)) is not None:
                for name in root.__dataclass_fields__:
                    _read(lambda name, view=view: _walk(getattr(view, name)), name)
        except Exception as error:
            error.add_note(f"{path}, a buffer of {len(buffer)} bytes, seed {seed}")
            raise
    return accepted


def _write(value):
    """Whatever we read and can write, we can read again."""
    try:
        buffer, text = value.to_bytes(drop_unknown=True), value.to_json()
    except pyschema.EncodeError:
        return
    type(value).from_bytes(buffer)
    type(value).from_json(text)


def _walk(part):
    """Read a field of a view: some elements one at a time, then the whole."""
    if hasattr(part, "__getitem__"):
        for index in range(min(len(part), 3)):
            pyschema.materialize(part[index])
    pyschema.materialize(part)


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    sys.stdout.buffer.write(pickle.dumps([_accepted(*job) for job in pickle.load(sys.stdin.buffer)]))
