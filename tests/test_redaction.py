import base64
import json
import random
from urllib.parse import quote

from hypothesis import given
from hypothesis import strategies as st

from overnight.redaction import Redactor

secrets = st.text(st.characters(codec="utf-8", exclude_categories=["Z", "C"]), min_size=12, max_size=60)
KEY = "-----BEGIN KEY-----\nMIIEdummydummydummydummydummy01\nAAAAdummydummydummydummydummy02\n-----END KEY-----\n"


@given(secrets, st.binary(max_size=9), st.binary(max_size=9))
def test_a_secret_is_found_in_each_of_its_usual_forms(secret, before, after):
    redactor, raw = Redactor({"A": secret}), secret.encode()
    forms = (raw, base64.b64encode(before + raw + after), quote(secret, safe="").encode(), json.dumps(secret).encode())
    for form in forms:
        data = b"\xff " + form + b" \xfe"
        assert "A" in redactor.found_in(data)
        assert raw not in redactor.data(data)
        assert len(redactor.blank(data)) == len(data)


@given(st.binary())
def test_other_bytes_are_left_as_they_are(data):
    assert Redactor({"A": "dummy-secret-9f3a7"}).data(data) == data


def test_a_key_is_hidden_line_by_line_and_its_armour_is_not():
    printed = "".join(f"{number}\t{line}\r\n" for number, line in enumerate(KEY.splitlines()))
    assert Redactor({"KEY": KEY}).text(printed).split() == [
        *("0", "-----BEGIN", "KEY-----", "1", "[secret", "KEY]", "2", "[secret", "KEY]", "3", "-----END", "KEY-----")
    ]


def test_the_longer_of_two_that_begin_alike_goes_whole():
    assert Redactor({"A": "dummy-secret", "B": "dummy-secret-and-more"}).within(
        {"x": ["dummy-secret-and-more", 1]}
    ) == {"x": ["[secret B]", 1]}


def test_the_secret_parts_of_a_key_file_or_an_address_are_hidden_and_the_rest_is_not():
    account = json.dumps(
        {"type": "service_account_of_a_team", "private_key": KEY, "auth_uri": "https://a.example/b"}, indent=2
    )
    redactor = Redactor({"FILE": account, "URL": "postgres://app:dummy%40password@db/app"})
    assert redactor.found_in(f"{KEY} dummy@password".encode()) == ["FILE", "URL"]
    assert redactor.found_in(b'  "type": "service_account_of_a_team",\n https://a.example/b') == []


def test_a_password_that_is_also_a_word_is_hidden_only_in_its_address():
    url = "postgresql://postgres:postgres@localhost/test"
    redactor = Redactor({"URL": url, "FILE": '{\n"auth_type": "password",\n"pwd": "dummy-0123456789"\n}'})
    assert redactor.text(f"postgres password {url} dummy-0123456789") == "postgres password [secret URL] [secret FILE]"


def test_most_of_a_long_secret_stays_hidden_when_its_line_is_clipped():
    secret = base64.b64encode(random.Random(1).randbytes(2000)).decode()
    assert Redactor({"A": secret}).text(secret[:2010]) == "[secret A]" * 20 + secret[2000:2010]
