"""A document as HTML, Markdown, LaTeX, CSV or terminal text."""
