"""The `{% vite "name" %}` template tag, which links the build output of frontend/src/entries/name.ts."""

import json
from functools import lru_cache
from typing import Any

from django import template
from django.conf import settings
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

register = template.Library()


@lru_cache(maxsize=1)
def _load_manifest(_modified_time: float) -> dict[str, Any]:
    """Read Vite's manifest. `_modified_time` is only the cache key."""
    return dict(json.loads((settings.STATIC_ROOT / "manifest.json").read_bytes()))


@register.simple_tag(name="vite")
def render_vite_tags(name: str) -> SafeString:
    manifest = _load_manifest((settings.STATIC_ROOT / "manifest.json").stat().st_mtime)
    chunk_keys = [f"src/entries/{name}.ts"]
    # A breadth-first traversal: the list grows while it is iterated.
    for chunk_key in chunk_keys:
        chunk_keys += [key for key in manifest[chunk_key].get("imports", []) if key not in chunk_keys]
    chunks = [manifest[key] for key in chunk_keys]
    entry, *imports = chunks
    links = [("stylesheet", file) for chunk in reversed(chunks) for file in chunk.get("css", [])]
    links += [("modulepreload", chunk["file"]) for chunk in imports]
    tags = format_html_join(
        "", '<link rel="{}" href="{}">', ((rel, settings.STATIC_URL + file) for rel, file in links)
    )
    return format_html(
        '{}<script type="module" src="{}"></script>', tags, settings.STATIC_URL + entry["file"]
    )
