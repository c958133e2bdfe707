from pyschema.testing import assert_no_drift


def test_the_mirrors_follow_the_schemas():
    assert_no_drift(__file__)
