"""Installation with pip. The build uses the package index; dependencies come from this environment."""

import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.servers.installation import Installation, create_http_session, wait_until

pytestmark = [pytest.mark.services, pytest.mark.timeout(1800)]
ROOT = Path(__file__).parents[2]


def run_command(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_checkout(source):
    """Copy the working tree, without build output, to a new Git repository at `source`."""
    for name in run_command(
        "git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT
    ).splitlines():
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    run_command("git", "init", cwd=source)
    run_command("git", "add", ".", cwd=source)
    run_command(
        "git", "-c", "user.name=Test", "-c", "user.email=test@localhost", "commit", "-m", "Copy", cwd=source
    )
    return source


@pytest.mark.parametrize("install_method", ["wheel", "git"])
def test_installed_package_serves_and_preannotates_demo(tmp_path, install_method):
    source, venv = copy_checkout(tmp_path / "source"), tmp_path / "venv"
    run_command(sys.executable, "-m", "venv", "--without-pip", venv, cwd=tmp_path)
    [packages] = venv.glob("lib/*/site-packages")
    # Python ignores .pth files in a directory that a .pth file adds, so the checkout stays off sys.path.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip, requirement = [venv / "bin" / "python", "-m", "pip"], f"git+{source.as_uri()}"
    if install_method == "wheel":
        run_command(*pip, "wheel", "--no-deps", source, cwd=tmp_path)
        [requirement] = tmp_path.glob("tipline-*.whl")
    run_command(*pip, "install", "--no-deps", "--no-compile", "--ignore-installed", requirement, cwd=tmp_path)
    shutil.rmtree(source)

    with Installation(tmp_path / "data", env={}, program=[venv / "bin" / "tipline"]) as installation:
        password = re.search(r"username demo-admin +password (\S+)", installation.serve("--demo"))[1]
        browser, login = create_http_session(), f"{installation.url}/accounts/login/"
        form = {"username": "demo-admin", "password": password}
        browser.post(login, form | {"csrfmiddlewaretoken": browser.get(login).cookies["csrftoken"]})
        page = browser.get(f"{installation.url}/projects/demo-ett/read/").text
        assets = re.findall(r'"(/static/assets/[^"]+)"', page)
        assert any("workstation" in asset for asset in assets)
        assert all(browser.get(installation.url + asset).ok for asset in assets)
        wait_until(lambda: any(installation.data.glob("files/maps/*/*.png")), 600)
