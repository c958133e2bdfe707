from collections import Counter

import pytest

from tests.support.mutants import BEYOND_THE_LOADER, mutants, outcomes, verdict_on
from tests.support.weights import SAMPLES

NAMES = "mlp cond tensor_lists mutable_state multi_method xnnpack_named mlp_external trainable_external"
SOURCES = [SAMPLES / f"{name}.pte" for name in NAMES.split()]


def test_verify_answers_for_any_fault_without_a_traceback(tmp_path):
    verdicts = Counter(verdict_on(*files) for _, *files in mutants(SOURCES, 200, tmp_path, seed=2))
    assert verdicts["passed"] > 40 and verdicts["refused"] > 40


@pytest.mark.witness
def test_what_verify_passes_gets_through_the_real_loader(tmp_path):
    passed = [each for each in mutants(SOURCES, 300, tmp_path) if verdict_on(*each[1:]) == "passed"]
    results = outcomes([files for _, *files in passed])
    assert results.count("ran") > 60
    changes = (change for change, *_ in passed)
    assert [pair for pair in zip(changes, results, strict=True) if pair[1] not in BEYOND_THE_LOADER] == []
