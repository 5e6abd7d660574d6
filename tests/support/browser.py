"""Headless Chromium, on a local file. It can resolve no name, so nothing leaves the machine."""

import os
import shutil
import subprocess
import tempfile

import pytest

QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


def chromium(page, *options, query=""):
    program = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not installed")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        argv = [program, "--headless", *QUIET, "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={profile}"]
        argv += ["--no-sandbox"] * (os.geteuid() == 0)  # it does not start as root otherwise
        return subprocess.run(
            [*argv, *options, page.as_uri() + query], capture_output=True, text=True, check=True, timeout=300
        ).stdout


def drawn(page, query=""):
    """The page after its script has run, without the script and its data."""
    return chromium(page, "--dump-dom", query=query).partition('<script id="data"')[0]
