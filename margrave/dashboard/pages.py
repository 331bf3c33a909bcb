"""Turning the ledger into HTML. Jinja escapes every value, and the pages' policy lets no other script run."""

import base64
import hashlib
import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache
from importlib import import_module
from importlib.resources import files
from typing import Any

import jinja2

from margrave import __version__, wording
from margrave.dashboard.job import job_page
from margrave.errors import printable
from margrave.storage import queries
from margrave.storage.site import Site

ASSETS = {
    "plotly.js": files("plotly") / "package_data" / "plotly.min.js",
    "page.js": files("margrave.dashboard") / "static" / "page.js",
    "page.css": files("margrave.dashboard") / "static" / "page.css",
}

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("margrave.dashboard"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: printable(value) if type(value) is str and not value.isprintable() else value,
)
_templates.globals.update(version=__version__, METRICS=wording.METRICS)
_templates.filters.update(
    {name: getattr(wording, name) for name in ("count", "duration", "figure", "figures", "local_time")},
    json=lambda value: json.dumps(value, separators=(",", ":"), allow_nan=False),
)


def warm_up() -> None:
    """Do now what would hold up the first page."""
    import_module("margrave.storage.model_file")  # for the names of features
    _map_styles()
    for name in _templates.list_templates():
        _templates.get_template(name)


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values, unwanted_styles=_map_styles())


def overview(site: Site, state: str | None, limit: int) -> str:
    database = site.database
    jobs = queries.list_jobs(database, state, limit + 1)
    return render(
        "overview.html",
        jobs=jobs[:limit],
        more=len(jobs) > limit and 4 * limit,
        state=state,
        states=queries.count_jobs(database),
        members=queries.list_members(database, "worker") + queries.list_members(database, "coordinator"),
        failures=queries.list_failures(database),
    )


def report(site: Site, job_id: str) -> str:
    """The job's page, with its scripts and its style inside it."""
    inline = {name: asset.read_text("utf-8") for name, asset in ASSETS.items()}
    page = job_page(site, job_id, all_rounds=True)
    if not page["charts"]:
        inline["plotly.js"] = ""
    rules = policy(_hashes([inline["plotly.js"], inline["page.js"]]), _hashes([inline["page.css"]]))
    return render("job.html", **page, inline=inline, policy=rules, written=datetime.now(UTC).isoformat())


def policy(scripts: str, styles: str) -> str:
    """A content security policy. Plotly makes empty style elements and attributes, and fills them by script."""
    empty = _hashes([""])
    sources = f"script-src {scripts}; style-src {styles} {empty}; style-src-attr 'unsafe-hashes' {empty}; img-src data:"
    return f"default-src 'none'; {sources}; base-uri 'none'; form-action 'none'"


@cache
def _map_styles() -> list[str]:
    """Plotly adds a style for maps, which the policy would refuse noisily, unless the page has an element of its id."""
    return [
        name.decode() for name in re.findall(rb'getElementById\("([0-9a-f]{64})"', ASSETS["plotly.js"].read_bytes())
    ]


def _hashes(texts: Iterable[str]) -> str:
    return " ".join(f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'" for text in texts)
