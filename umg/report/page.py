"""The HTML page, which needs nothing but itself."""

from collections.abc import Sequence
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from umg.metrics.results import Result
from umg.report.contents import Section
from umg.report.drawing import as_svg
from umg.report.formats import as_html


def render_page(results: Sequence[Result], sections: Sequence[Section], private: bool) -> str:
    environment = Environment(
        loader=PackageLoader("umg.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"html": as_html, "svg": as_svg, "kind": lambda x: type(x).__name__}
    return environment.get_template("page.html").render(
        sections=sections,
        private=private,
        total=len(results),
        finished=sum(result.metrics is not None for result in results),
        settings={
            key: sorted({str(getattr(r.record, key)) for r in results if r.folder})
            for key in ("detector", "recipe", "seed")
        },
        version=version("umg"),
    )
