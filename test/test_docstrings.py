import doctest
import inspect

import pytest

import rarescore

NAMES = [name for name in rarescore.__all__ if not name.endswith(("Error", "__"))]


@pytest.mark.parametrize("name", NAMES)
def test_each_public_name_has_an_example_that_runs(name):
    public = getattr(rarescore, name)
    found = [public, public.to_frame] if hasattr(public, "to_frame") else [public]
    for each in found:
        text = inspect.getdoc(each)
        example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
        outcome = doctest.DocTestRunner().run(example)
        assert outcome.attempted
        assert not outcome.failed
    if inspect.isfunction(public):
        described = inspect.getdoc(public).partition("Parameters")[2].partition("Returns")[0]
        assert [
            word for word in inspect.signature(public).parameters if word not in described
        ] == []
