import pytest
from hypothesis import given
from hypothesis import strategies as st

from overnight.errors import InputError
from overnight.workspace.location import Location, locate


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" https://Example.com/a/b.git/ ", Location("https://Example.com/a/b.git", "example.com", 443)),
        ("example.com/a/b", Location("https://example.com/a/b", "example.com", 443)),
        ("git@example.com:a/b.git", Location("git@example.com:a/b.git", "example.com", 22)),
        ("ssh://git@[::1]:2222/a", Location("ssh://git@[::1]:2222/a", "::1", 2222)),
        ("file:///srv/my%20repo/", Location("/srv/my repo")),
    ],
)
def test_addresses_are_understood_as_people_write_them(text, expected):
    assert locate(text) == expected


@pytest.mark.parametrize("text", ["", "a/b", "-oProxyCommand=x:y", "ssh://-x/y", "ext::x", "https://a:x/b", "/a\nb"])
def test_what_git_could_take_for_an_option_or_a_command_is_refused(text):
    with pytest.raises(InputError):
        locate(text)


@given(
    st.lists(st.sampled_from(["https://", "file://", "a", ".", "/", ":", "@", "[", "%00", "-", "9", " "])).map("".join)
)
def test_an_address_is_refused_or_stays_the_same_when_read_again(text):
    try:
        location = locate(text)
    except InputError:
        return
    assert locate(location.url) == location
