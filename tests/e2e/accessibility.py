"""Accessibility checks with axe-core."""

from pathlib import Path

AXE = Path(__file__).parents[2] / "frontend/node_modules/axe-core/axe.min.js"


def find_serious_violations(page):
    """Return each serious or critical axe violation on `page`, with its location."""
    # Evaluated from outside the page, since the content security policy allows no added script.
    page.evaluate(f"() => {{ {AXE.read_text(encoding='utf-8')} }}")
    violations = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    return [
        f"{violation['help']}: {node['html'][:160]}"
        for violation in violations
        for node in violation["nodes"]
        if node["impact"] in ("serious", "critical")
    ]
