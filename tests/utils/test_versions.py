from functools import partial

from judgekit.utils.versions import version_of


def test_a_version_covers_the_positional_arguments_of_a_partial():
    def ask(model, messages):
        return model

    assert version_of(partial(ask, "small")) != version_of(partial(ask, "large"))
    assert version_of(partial(ask, "small")) == version_of(partial(ask, "small"))
    assert version_of(partial(ask)) == version_of(ask)


def test_a_version_covers_the_members_of_a_set_in_the_code():
    version = version_of(lambda word: word in {"yes", "sure"})
    assert version != version_of(lambda word: word in {"no", "never"})
    assert version == version_of(lambda word: word in {"sure", "yes"})
