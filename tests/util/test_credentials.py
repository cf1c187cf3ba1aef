import pytest

from imgkit.util.credentials import Redactor, hide, refuse_credential
from imgkit.util.errors import Place, UsageError
from imgkit.util.text import brief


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


@pytest.mark.parametrize(
    "name",
    [
        *("DB_PASS", "DBPASS", "PASS", "MYSQL_PWD", "ADMIN_PW", "PGPASSWORD", "SSH_PASSPHRASE", "SECRET_KEY_BASE"),
        *("OPENAI_KEY", "TLS_PRIVATE_KEY", "NPM_AUTH", "GITHUB_PAT", "HF_TOKEN_2", "REGISTRY_CREDENTIALS"),
        *("SLACK_WEBHOOK_URL", "NGROK_AUTHTOKEN", "API_KEY_PROD", "dbPassword", "com.example.db-pass"),
    ],
)
def test_a_value_is_hidden_under_any_usual_name_of_a_secret(name):
    assert hide(name, "hunter22") == "****"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PWD", "app"),
        ("GPG_KEY", "A035C8C19219BA821ECEA86B64E628F8D684696D"),
        ("TOKENIZERS_PARALLELISM", "sometimes"),
        ("MAX_TOKEN_COUNT", "4096"),
        ("POSTGRES_PASSWORD_FILE", "password"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/Key.json"),
        ("TLS_KEY", "/etc/tls/key"),
        ("USE_AUTH", "true"),
        ("PROXY_BYPASS", "localhost"),
        ("EOS_TOKEN", "</s>"),
        ("NVIDIA_REQUIRE_CUDA", "cuda>=12.4 brand=tesla,driver>=470"),
    ],
)
def test_a_setting_that_is_only_about_secrets_is_shown(name, value):
    assert hide(name, value) == value


@pytest.mark.parametrize(
    "text",
    [
        "ENV A=1 DB_PASS=hunter22 B=2",
        "RUN |1 DB_PASS='two hunter22' /bin/sh -c make",
        "serve --api-key=hunter22",
        "serve --port 80 --api-key hunter22",
        '["serve", "--verbose", "--api-key", "hunter22"]',
        "run --env=DB_PASS=hunter22",
        "host=db password=hunter22",
        "Server=db;Pwd=hunter22;",
        "-Xmx1g -Ddb.password=hunter22",
    ],
)
def test_a_secret_setting_in_a_command_is_blanked(text):
    assert Redactor()(text) == text.replace("two ", "").replace("hunter22", "****")


@pytest.mark.parametrize(
    "text",
    [
        'export DB_PASS="$(cat /run/secrets/db)" TOKEN=$TOKEN',
        "RUN --mount=type=secret,id=token,target=/a make",
        "connect(user=user, password=password)",
        'Client(api_key=os.environ["LLM_KEY"], token=os.getenv("TOKEN"))',
        "use --password to give one, as in --token TOKEN",
        "if token==other: sort --key=2",
    ],
)
def test_a_command_without_one_is_left_alone(text):
    assert Redactor()(text) == text


@pytest.mark.parametrize("token", ["Zq81hTTw0pLk3Mn9", "sesame", "to%2Fken"])
@pytest.mark.parametrize("url", ["https://pkg.example/{}/team/simple/", "https://pkg.example:8443/t/{}/simple"])
@pytest.mark.parametrize("form", ["{}\n", "https://other.example/simple {}", "[global]\nindex-url = {}\n"])
def test_a_token_in_a_secret_urls_path_is_blanked_in_other_urls(token, url, form):
    redact, top = Redactor([form.format(url.format(token))]), url.format(token).partition("/simple")[0]
    path = "/" + top.split("/", 3)[3]
    lines = [f"Downloading {top}/files/six-1.0.whl (1 kB)", f"Retrying after 'Error()': {path}/simple/six/"]
    assert [token in redact(line) or "six" not in redact(line) for line in lines] == [False, False]
    assert redact("copying /src/team/t/simple.py") == "copying /src/team/t/simple.py"


@pytest.mark.parametrize(
    "secret", ["USER=me\nDB_PASS=hunter22", '{"token": "hunter22"}', "machine a password hunter22"]
)
def test_the_password_of_a_secret_file_is_blanked_by_itself(secret):
    assert Redactor([secret])("it is hunter22") == "it is ****"
