"""Small hand-made traces."""

import numpy as np

from pyschema import etdump_schema as s
from pyschema.executorch import TensorLayout


def timed(name, start, end, instruction=0, **fields):
    event = s.ProfileEvent(name=name, start_time=start, end_time=end, instruction_id=instruction, **fields)
    return s.Event(profile_event=event)


def write_trace(path, *runs):
    """Write runs, each a list of events, and return the paths of the trace and its debug buffer.

    An array, a list of arrays or a float in place of an event is logged as the next instruction's value.
    """
    elements = bytearray()

    def tensor(array):
        layout = TensorLayout.of_array(array)
        offset = len(elements) if array.size else -1
        elements.extend(array.transpose(layout.dim_order).tobytes())
        strides = [stride // array.itemsize for stride in layout.strides]
        return s.Tensor(layout.scalar_type, list(array.shape), strides, offset)

    def event(number, item):
        if isinstance(item, s.Event):
            return item
        if isinstance(item, np.ndarray):
            value = s.Value(s.ValueType.Tensor, tensor=tensor(item))
        elif isinstance(item, list):
            value = s.Value(s.ValueType.TensorList, tensor_list=s.TensorList(list(map(tensor, item))))
        else:
            value = s.Value(s.ValueType.Double, double_value=s.Double(item))
        return s.Event(debug_event=s.DebugEvent(instruction_id=number, debug_entry=value))

    data = [s.RunData("Execute", events=[event(*pair) for pair in enumerate(run)]) for run in runs]
    path.write_bytes(s.ETDump(run_data=data).to_bytes(size_prefixed=True))
    path.with_suffix(".bin").write_bytes(elements)
    return path, path.with_suffix(".bin")
