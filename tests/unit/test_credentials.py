import pytest

from imgkit.base.credentials import Redactor, refuse_credential
from imgkit.base.errors import Place, UsageError
from imgkit.base.text import brief


@pytest.mark.parametrize(
    "text",
    [
        "http://bob:hunter22$1@host/",
        "http://bob:$1hunter22@host/",
        "https://$USER:hunter22@host",
        "socks5://bob:hunter22@host",
        "socks5h://bob:hunter22@host:1080",
        "git+ssh://bob:hunter22@host/repo",
        "redis://:hunter22@host",
        "http://bob:hunter22'x@host",
        "http://bob:x@hunter22@host",
        "git+https://hunter22@host",
        "https://hunter22:x-oauth-basic@host",
        'pip install -i "HTTPS://bob:hunter22@host/simple" six',
    ],
)
def test_a_login_in_any_url_is_refused_and_blanked(text):
    with pytest.raises(UsageError, match="holds a credential") as caught:
        refuse_credential(text, Place("here"))
    assert "hunter22" not in f"{caught.value} {Redactor()(text)}"


@pytest.mark.parametrize(
    "text",
    [
        "https://$TOKEN@host",
        "https://bob:${PASSWORD}@host",
        'https://bob:"$PASSWORD"@host',
        "https://${TOKEN}:x-oauth-basic@host",
        "https://bob:$(password)@host",
        'f"postgresql://{user}:{password}@host"',
        "ssh://git@host/repo",
        "git+https://host/repo@main",
        "docker://alpine:3@sha256:" + "0" * 64,
        '["http://host:80","bob@example.com"]',
    ],
)
def test_a_url_without_one_is_left_alone(text):
    refuse_credential(text, Place("here"))
    assert Redactor()(text) == text


@pytest.mark.parametrize("tail", range(270, 300, 3))
def test_cutting_output_short_leaves_no_part_of_a_login(tail):
    assert "r22" not in brief("https://bob:hunter22@host/" + "x" * tail)
