"""A Datasette plugin that makes each run's id a link to its findings."""
from typing import Any
from urllib.parse import urlencode

from datasette import hookimpl  # type: ignore[import]
from datasette.utils import markupsafe  # type: ignore[import]


def link_to_findings(value: object, column: str, database: str, datasette: Any) -> Any:
    if column != "run_id" or not isinstance(value, str):
        return None
    address = f"{datasette.urls.database(database)}/findings?{urlencode({'run': value})}"
    return markupsafe.Markup('<a href="{}">{}</a>').format(address, value)


render_cell = hookimpl(link_to_findings)
