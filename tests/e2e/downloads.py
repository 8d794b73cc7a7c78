"""Fetches other people's sources from the registries that this machine is set up to use."""

import hashlib
import io
import re
import subprocess
import tarfile
from urllib.parse import urljoin

import httpx
from uv import find_uv_bin


def download_sdist(name, version, folder):
    """From pip's index. `pip download` itself would run setup.py, and install a torch for that."""
    usage = subprocess.check_output([find_uv_bin(), "tool", "run", "--quiet", "pip", "download", "--help"], text=True)
    index = re.search(r"--index-url <url>.*?(https?://[^\s)]+)", usage, re.DOTALL)[1]
    page = _get(f"{index.rstrip('/')}/{name}/")
    link = re.search(rf'href="([^"#]*{re.escape(version)}\.tar\.gz)', page.text)[1]
    return _unpack(_get(urljoin(str(page.url), link)).content, folder)


def download_from_debian(path, sha256, folder):
    """An upstream tarball, from the pool of apt's Debian mirror."""
    query = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    mirror = next(uri for uri in subprocess.check_output(query, text=True).split() if uri.endswith("/debian/"))
    archive = _get(f"{mirror}pool/main/{path}").content
    assert hashlib.sha256(archive).hexdigest() == sha256
    return _unpack(archive, folder)


def _get(url):
    return httpx.get(url, follow_redirects=True, timeout=60).raise_for_status()


def _unpack(archive, folder):
    with tarfile.open(fileobj=io.BytesIO(archive)) as sources:
        sources.extraction_filter = getattr(tarfile, "data_filter", None)
        sources.extractall(folder)
        return folder / sources.getnames()[0].partition("/")[0]
