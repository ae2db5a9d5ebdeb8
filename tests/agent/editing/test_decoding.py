import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from overnight.agent.editing.decoding import decode

STARTS = [b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"\xff\xfe\0\0", b"a\0" * 40, b"# coding: cp932\n"]


@given(st.sampled_from(STARTS), st.binary())
def test_any_bytes_come_back_unchanged(start, rest):
    assert decode(start + rest).encode() == start + rest


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("utf-8", "naïve 日本語 😀"),
        ("utf-8-sig", "naïve"),
        ("utf-16", "naïve 日本語 😀"),
        ("utf-16-be", "naïve"),
        ("utf-16-le", "naïve"),
        ("utf-32", "naïve"),
        ("latin-1", "é"),
        ("latin-1", "Größe, informação, © 2020"),
        ("cp1252", "“déjà vu” — 5 €…"),
        ("shift_jis", "テスト"),
        ("shift_jis", "日本語"),
        ("shift_jis", "こんにちは世界"),
        ("shift_jis", "設定ファイルを読み込んで、結果を表示します。"),
        ("euc_jp", "設定ファイルを読み込んで、結果を表示します。"),
        ("gbk", "读取配置文件并显示结果，如果文件不存在则返回错误。"),  # noqa: RUF001
        ("cp949", "설정 파일을 읽고 결과를 표시합니다."),
        ("cp1251", "Читает файл настроек и показывает результат."),
    ],
)
def test_source_files_are_read_in_their_encoding(encoding, words):
    text = f"// {words}\nint main(void) {{\n    return 0;\n}}\n"
    document = decode(text.encode(encoding))
    assert document.text == text
    assert not document.is_binary


@pytest.mark.parametrize(
    "declaration",
    ["#!/usr/bin/python\n# coding=iso-8859-2", '<?xml version="1.0" encoding="ISO-8859-2"?>', "<meta charset=latin2>"],
)
def test_a_declared_encoding_is_believed(declaration):
    assert decode(f"{declaration}\nŁódź".encode("iso-8859-2")).text.endswith("Łódź")


@pytest.mark.parametrize("name", ["unicode_escape", "utf-16", "rot13", "nonsense"])
def test_a_declaration_cannot_select_any_codec(name):
    assert decode(f"# coding: {name}\n\\u0041".encode()).encoding == "utf-8"


def test_a_stray_byte_does_not_make_utf8_legacy():
    assert decode("größe ".encode() + b"\xff").text == "größe \udcff"


def test_binary_files_are_told_from_text_with_a_stray_nul():
    assert decode(gzip.compress(bytes(range(256)), mtime=0)).is_binary
    assert decode(b"\x01\0\x02\0" * 100).is_binary
    assert not decode(b"separator = '\0'\n").is_binary
