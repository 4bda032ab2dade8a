"""A document as one HTML file that needs nothing else."""

import base64

from jinja2 import Environment, PackageLoader, StrictUndefined

from study.render.document import Document


def html(document: Document) -> str:
    environment = Environment(
        loader=PackageLoader("study.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("report.html").render(document=document)
