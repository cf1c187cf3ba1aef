from __future__ import annotations
import base64
import html
import http.client
import importlib
import os
import re
import shutil
import ssl
import tarfile
import tempfile
import time
import urllib.error
import urllib.request
import zipfile
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit
from .. import support
from ..support import Json, StepError, canonical, digest_file
from . import archive
def run(spec: Json) -> Json:
    into, wanted = os.path.normpath(spec["into"]), spec["sha256"].lower()
    if os.path.exists(into) and os.listdir(into):
        raise StepError(f"source: {into} exists and is not empty")
    os.makedirs(os.path.dirname(into), exist_ok=True)
    with tempfile.TemporaryDirectory(dir=os.path.dirname(into)) as work:
        download, unpacked = os.path.join(work, "download"), os.path.join(work, "tree")
        url, authority = locate(spec["pypi"], wanted, download) if "pypi" in spec else (spec["url"], None)
        get(url, download, authority)
        name = unquote(urlsplit(url).path).rpartition("/")[2] or "download"
        if digest_file(download) != wanted:
            raise StepError(f"source: {name} has the sha256 {digest_file(download)}, not {wanted}")
        os.mkdir(unpacked)
        try:
            if not archive.unpack(download, unpacked):
                os.rename(download, os.path.join(unpacked, name))
        except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
            raise StepError(f"source: cannot unpack {name}: {error}") from None
        tops = [os.path.join(unpacked, entry) for entry in os.listdir(unpacked)]
        one_folder = len(tops) == 1 and os.path.isdir(tops[0]) and not os.path.islink(tops[0])
        if os.path.isdir(into):
            os.rmdir(into)
        os.rename(tops[0] if one_folder else unpacked, into)
    return {"kind": "source", "name": spec.get("pypi") or spec["url"], "outcome": "fetched", "resolved": wanted}
def locate(requirement: str, sha256: str, scratch: str) -> tuple[str, str | None]:
    name, _, version = requirement.partition("==")
    try:
        options: Any = importlib.import_module("pip._internal.commands").create_command("download").parse_args([])[0]
    except ImportError:
        raise StepError("source: 'pypi' takes the index from pip, and the image's Python has no pip") from None
    seen, faults = [], []
    for index in [options.index_url, *options.extra_index_urls]:
        page = f"{index.rstrip('/')}/{canonical(name)}/"
        try:
            landed = get(page, scratch, options.cert)
        except StepError as error:
            faults.append(str(error))
            continue
        for link in re.findall(r"href=[\"']([^\"']+)", support.read_text(scratch)):
            url, _, fragment = urljoin(landed, html.unescape(link)).partition("#")
            file = unquote(urlsplit(url).path).rpartition("/")[2]
            if re.search(rf"-{re.escape(version)}(-|\.tar\.|\.zip$)", file):
                if fragment == "sha256=" + sha256 or (not fragment.startswith("sha256=") and ".whl" not in file):
                    return url, options.cert
                seen.append(f"{file} {fragment}")
    if seen:
        raise StepError(f"source: no file of {requirement} has that sha256. The index lists:\n" + "\n".join(seen))
    raise StepError("\n".join([f"source: pip's index has no {requirement}", *faults]))
def get(url: str, path: str, authority: str | None) -> str:
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    public = parts._replace(netloc=host).geturl()
    request = urllib.request.Request(public, headers={"Accept": "text/html, */*;q=0.1", "User-Agent": "imgkit"})
    if login:
        pair = unquote(login if ":" in login else login + ":")
        request.add_unredirected_header("Authorization", "Basic " + base64.b64encode(pair.encode()).decode())
    context = ssl.create_default_context(cafile=authority)
    pauses = [1, 4]
    while True:
        try:
            with urllib.request.urlopen(request, timeout=180, context=context) as response, open(path, "wb") as file:
                shutil.copyfileobj(response, file, 1 << 20)
                landed = urlsplit(response.geturl())
                return str((landed._replace(netloc=parts.netloc) if landed.netloc == host else landed).geturl())
        except (OSError, ValueError, http.client.HTTPException) as error:
            final = isinstance(error, urllib.error.HTTPError) and error.code < 500
            if final or not pauses or not parts.scheme.startswith("http"):
                raise StepError(f"source: cannot download {public}: {error}") from None
            time.sleep(pauses.pop(0))
