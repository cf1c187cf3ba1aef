"""Which files hold a credential, and which of those are a package's. Every secret here is made as the test runs."""

import base64
import json
import random
import string
from pathlib import Path

import pytest
from support.layers import Made
from support.project import run
from support.roots import SITE
from support.rpms import PACKAGED

from imgkit.image import credential_scan
from imgkit.image.credential_scan import Secrets
from imgkit.image.resolve import open_image
from imgkit.util.credential_files import credential_in, credential_in_file
from imgkit.util.limits import MIB

RANDOM = "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=36))
LOGIN = base64.b64encode(f"me:{RANDOM}".encode()).decode()

# Each path, with what makes it a leak and with its sound twin.
TWINS = [
    ("/app/.env", "DEBUG=1\nDB_PASS=hunter22\n", "DEBUG=1\nDB_PASS=\nMAX_TOKEN=512\nQUEUE_KEY=jobs\n"),
    ("/app/.env.production", 'export API_KEY="open sesame"', "API_KEY=${API_KEY}\nSECRET=changeme\n# PASSWORD=abcd"),
    ("/app/prod.env", "URL=postgres://app:sesame@db/app", "URL=postgres://app:$PASSWORD@db/app"),
    ("/app/.env", f"OPENAI_KEY={RANDOM}", f"NEXT_PUBLIC_API_KEY={RANDOM}\nHF_TOKEN=your-token-here"),
    ("/app/.git/config", "\turl = https://me:sesame@git.corp/a.git", "\turl = ssh://git@git.corp/a.git"),
    ("/app/.git/config", f"\turl = https://{RANDOM}@git.corp/a.git", "\turl = https://someone@git.corp/a.git"),
    ("/app/.git/config", f"\textraheader = AUTHORIZATION: basic {LOGIN}", "[credential]\n\thelper = store"),
    ("/root/.netrc", "machine a\n  login me\n  password sesame\n", "machine a login anonymous"),
    ("/root/.pgpass", "db:5432:app:me:sesame", "# host:port:database:user:secret"),
    ("/root/.npmrc", f"//npm.corp/:_authToken={RANDOM}", "//npm.corp/:_authToken=${NPM_TOKEN}"),
    ("/etc/pip.conf", "index-url = https://me:sesame@pypi.corp/simple", "index-url = https://pypi.corp/simple"),
    ("/root/.aws/credentials", f"aws_secret_access_key = {RANDOM}", "role_arn = arn:aws:iam::1:role/a"),
    ("/root/.docker/config.json", json.dumps({"auths": {"a": {"auth": LOGIN}}}), '{"auths": {"a": {}}}'),
    ("/root/.kube/config", f"    client-key-data: {LOGIN}", f"    certificate-authority-data: {LOGIN}"),
    ("/root/.m2/settings.xml", "<password>sesame</password>", "<password>${env.PASSWORD}</password>"),
    ("/root/.cache/huggingface/token", f"hf_{RANDOM}", ""),
    (
        "/app/main.py",
        f'login("hf_{RANDOM}")',
        f'login("hf_{"x" * 36}")\nhf_hub_download_with_a_very_long_name_indeed()',
    ),
    ("/app/.env.example", f"TOKEN=ghp_{RANDOM}", "DB_PASS=hunter22\nURL=https://me:hunter22@db.corp"),
    ("/app/db.py", f'URL = "mysql://app:{RANDOM}@db.corp/a"', 'URL = "mysql://scott:tiger1@db.corp/a"'),
    ("/app/config.yaml", f"api_key: {RANDOM}", f"api_key_file: /run/{RANDOM}\nsecretName: database-credentials-v2"),
    ("/app/compose.yml", "DB_PASSWORD: hunter22", "DB_PASSWORD: postgres\nurl: postgres://postgres:postgres@db"),
    ("/app/alembic.ini", "url = mysql://app:hunter22@db.corp/a", "url = driver://user:pass@localhost/dbname"),
    ("/app/config.json", json.dumps({"token": RANDOM}), '{"image_token": "<|reserved_12|>", "password": "Passwort"}'),
    ("/app/keys.csv", f"AKIA{'Q2' * 8},{RANDOM}a/B1", f"AKIA{'Q2' * 8},{'0a1f' * 10}"),
    ("/app/s3.py", f"Session('AKIA{'Q2' * 8}', '{RANDOM}a/B1')", f"Session('AKIAQ2Q2Q2Q2QEXAMPLE', '{RANDOM}a/B1')"),
    (
        "/app/settings.py",
        f"SECRET_KEY = '{RANDOM}'",
        f"SECRET_KEY = 'django-insecure-{RANDOM}'\nTOKEN = b64decode(A1b2C3)",
    ),
    ("/app/terraform.tfstate", json.dumps({"password": RANDOM}), json.dumps({"id": RANDOM})),
    (
        "/app/static.json",
        json.dumps({"password": "a1b2c3d4e5"}),
        json.dumps({"a/password.css": "a/password.b433f2a95fba.css"}),
    ),
    ("/app/db_password.txt", RANDOM + "\n", "put-the-password-in-this-file\n"),
    ("/app/config/master.key", "0a1f9c3e" * 4, ""),
]


@pytest.mark.parametrize(("path", "leak", "sound"), TWINS, ids=[each[0] for each in TWINS])
def test_a_credential_is_found_and_its_sound_twin_is_not(path, leak, sound):
    assert (credential_in(path, leak), credential_in(path, sound)) == ("holds a token or a password", "")


@pytest.fixture(scope="module")
def key():
    return run("openssl", "genpkey", "-algorithm", "ed25519")


def test_a_private_key_is_found_in_any_wrapping_and_a_mention_of_one_is_not(key):
    encrypted = run(
        "openssl",
        "ec",
        "-aes128",
        "-passout",
        "pass:sesame",
        input=run("openssl", "ecparam", "-genkey", "-name", "prime256v1"),
    )
    for text in (key, encrypted, json.dumps({"private_key": key}), key.replace("\n", "\r\n    ")):
        assert credential_in("/app/any", text) == "holds a private key"
    start, _, end = key.splitlines()
    for text in (run("openssl", "pkey", "-pubout", input=key), f'if "{start}" in text:', f"{start}\n{'X' * 64}\n{end}"):
        assert credential_in("/app/any", text) == ""


@pytest.mark.parametrize("algorithm", ["ed25519", "rsa", "ec -pkeyopt ec_paramgen_curve:P-256"])
def test_a_binary_private_key_is_found_and_its_public_key_is_not(tmp_path, algorithm):
    private, public = tmp_path / "private", tmp_path / "public"
    run("openssl", "genpkey", "-algorithm", *algorithm.split(), "-outform", "der", "-out", private)
    run("openssl", "pkey", "-in", private, "-pubout", "-outform", "der", "-out", public)
    assert [credential_in_file("/app/a", each.read_bytes()) for each in (private, public)] == [
        "holds a private key",
        "",
    ]


def test_a_login_file_is_read_in_utf_16_and_as_an_editors_swap_file():
    swap = b"b0VIM 9.0\0\0DB_PASS=hunter22\0"
    assert credential_in_file("/app/.env", "DB_PASS=hunter22\r\n".encode("utf-16"))
    assert credential_in_file("/app/.env.swp", swap)
    assert not credential_in_file("/app/.env", "DB_PASS=\r\n".encode("utf-16"))
    assert not credential_in_file("/app/model.bin", swap)


def suspects(files, secrets=()):
    opened = open_image(Made(files).write(Path("image")))
    return [each.path for each in opened.read_layers([0], lambda blob: credential_scan.scan(blob, Secrets(secrets)))[0]]


def test_a_file_that_a_package_brought_is_no_suspect_and_one_beside_it_is(project, key):
    files = {
        "/opt/target/a/server.pem": key,
        "/opt/target/a-1.dist-info/RECORD": "a/server.pem,sha256=x,1\n",
        f"{SITE}/b/.env": "PASSWORD=sesame",
        f"{SITE}/b-1.dist-info/RECORD": "b/.env,,\n",
        "/usr/lib/c/server.pem": key,
        "/var/lib/dpkg/status": "Package: c\nStatus: install ok installed\n",
        "/var/lib/dpkg/info/c.list": "/lib/c/server.pem\n/etc/c.conf\n",
        "/app/node_modules/d/server.pem": key,
    }
    assert suspects(files) == []
    beside = {"/opt/target/server.pem": key, f"{SITE}/.env": "PASSWORD=sesame", "/etc/c.conf": "password=hunter22"}
    assert suspects(files | beside) == list(beside)


def test_an_env_file_in_a_package_that_the_build_made_is_a_suspect(project, key):
    files = {f"{SITE}/b/.env": "PASSWORD=sesame", f"{SITE}/b-1.dist-info/RECORD": "b/.env,,\n"}
    assert suspects(files | {f"{SITE}/b-1.dist-info/direct_url.json": "{}"}) == [f"{SITE}/b/.env"]


@pytest.mark.parametrize("manager", ["rpm", "apk", "conda"])
def test_only_what_another_package_manager_lists_is_no_suspect(project, key, manager):
    beside = {"/usr/share/a/own.pem": key}
    assert suspects(PACKAGED[manager]("a", "1", {"/usr/share/a/test.pem": key}) | beside) == list(beside)


@pytest.mark.parametrize("at", [0, 2 * MIB - 10, 3 * MIB - 512 - 10, 4 * MIB])
def test_a_secret_of_the_build_is_found_anywhere_in_any_file(project, at):
    files = {f"{SITE}/a/b.so": bytes(at) + RANDOM.encode() + bytes(100), f"{SITE}/a-1.dist-info/RECORD": "a/b.so,,\n"}
    assert (suspects(files, [RANDOM]), suspects(files, [RANDOM[::-1]])) == ([f"{SITE}/a/b.so"], [])
