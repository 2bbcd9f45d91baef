import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_web_process_does_not_import_torch():
    load_everything = (
        "import django, sys; django.setup(); import webapp.urls, webapp.commands.serve;"
        "from django.utils.module_loading import autodiscover_modules; autodiscover_modules('periodic');"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", load_everything], cwd=ROOT).returncode == 0


def test_source_does_not_use_pickle():
    unsafe = re.compile(
        r"import (pickle|joblib|dill)|from (pickle|joblib) |torch\.(load|save)\(|allow_pickle=True"
    )
    sources = [
        path for package in ("webapp", "annotate", "inference") for path in (ROOT / package).rglob("*.py")
    ]
    assert len(sources) > 100
    assert [path.name for path in sources if unsafe.search(path.read_text())] == []


def test_task_modules_setting_lists_every_module_with_a_task(settings):
    paths = [path for path in (ROOT / "annotate").rglob("*.py") if "\n@task(" in path.read_text()]
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts) for path in paths}
    assert modules == set(settings.TASK_MODULES)
