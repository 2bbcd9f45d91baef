import subprocess
import sys
from pathlib import Path

import pytest

from tests.integration.workload import BackgroundWorkload

pytestmark = [pytest.mark.services, pytest.mark.timeout(900)]


def test_fuzzed_requests_cause_no_server_error(installation, tmp_path):
    workload = BackgroundWorkload(installation, cases=100)
    installation.serve("--no-workers")
    draft, _ = workload.send_request("POST", "/api/projects/icu/next/").json(), workload.upload_images(1)
    # Real ids, or nearly every request would end at 404. The first case, job and upload are numbered 1.
    (tmp_path / "schemathesis.toml").write_text(f"""
[parameters]
"path.slug" = "icu"
[[operations]]
include-path-regex = "^/api/reads/"
parameters = {{ "path.id" = {draft["id"]} }}
[[operations]]
include-path-regex = "^/api/(cases|jobs|uploads)/"
parameters = {{ "path.id" = 1 }}
""")
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{installation.url}/api/schema/"]
    command += ["--header", f"Authorization: {workload.admin.headers['Authorization']}"]
    command += ["--checks=not_a_server_error", "--phases=coverage,fuzzing", "--max-examples=15", "--seed=1"]
    command += ["--suppress-health-check=all", "--request-timeout=60", "--generation-database=none"]
    result = subprocess.run(command, cwd=tmp_path, env={"NO_COLOR": "1"}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr + installation.log.read_text()
