"""A document as one HTML file that needs nothing else."""

import base64
import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from study.render.document import Document


def _breakable(text: str) -> Markup:
    """A line may end after the commas of a label such as `score=dot,window=5`."""
    return Markup(",<wbr>").join(re.split(r",(?=[^\s\d])", text))


def html(document: Document) -> str:
    environment = Environment(
        loader=PackageLoader("study.render.formats"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["breakable"] = _breakable
    return environment.get_template("report.html").render(document=document)
