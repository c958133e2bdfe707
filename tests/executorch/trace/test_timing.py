from hypothesis import given
from hypothesis import strategies as st

from pyschema.executorch import chrome_trace, open_etdump, timing_table
from pyschema.executorch.trace.events import ProfileEvent, Run
from tests.support.traces import timed, write_trace
from tests.support.weights import SAMPLES


def test_nested_events_count_once():
    runs = open_etdump(SAMPLES / "mlp_profile.etdp").runs[1:]
    rows = {row.name: row for row in timing_table(runs)}
    assert sum(row.self_time for row in rows.values()) == rows["Method::execute"].total == 453_339
    kernels = sum(row.total for name, row in rows.items() if name.startswith("native_call_"))
    assert rows["OPERATOR_CALL"].self_time == rows["OPERATOR_CALL"].total - kernels
    assert rows["native_call_addmm.out"].calls == 6


def test_of_two_events_with_equal_times_the_first_recorded_is_inside():
    run = Run("", profile_events=[ProfileEvent("inner", 5, 9), ProfileEvent("outer", 5, 9)])
    assert [(row.name, row.self_time) for row in timing_table(run)] == [("inner", 4), ("outer", 0)]


@given(st.lists(st.builds(ProfileEvent, st.sampled_from("ab"), st.integers(0, 30), st.integers(0, 30))))
def test_times_are_the_ticks_covered_however_events_overlap(events):
    def covered(names):
        return len({tick for each in events if each.name in names for tick in range(each.start, each.end)})

    rows = timing_table(Run("", profile_events=events))
    assert sum(row.self_time for row in rows) == covered("ab")
    assert all(row.self_time <= row.total == covered(row.name) for row in rows)


def test_a_delegates_own_clock_adds_no_time(tmp_path):
    events = [timed(None, 0, 700, delegate_debug_id_str="cycles"), timed("DELEGATE_CALL", 5000, 5100)]
    trace = open_etdump(*write_trace(tmp_path / "t.etdp", events))
    rows = [(row.name, row.self_time, row.total) for row in timing_table(trace.runs)]
    assert rows == [("DELEGATE_CALL", 100, 100), ("cycles", 0, 700)]
    assert len({event["tid"] for event in chrome_trace(trace)["traceEvents"]}) == 2


def test_chrome_trace_is_in_microseconds_from_the_first_event():
    trace = open_etdump(SAMPLES / "mlp_profile.etdp")
    events = [event for event in chrome_trace(trace)["traceEvents"] if event["ph"] == "X"]
    assert len(events) == 35
    assert (events[0]["name"], events[0]["ts"], events[0]["dur"]) == ("Program::load_method", 0, 35.627)
    assert events[-1]["args"] == {"run": 3, "chain": 0, "instruction": 4}
    assert chrome_trace(trace, ticks_per_second=1e6)["traceEvents"][2]["dur"] == 35_627
