"""Reports as HTML, Markdown, LaTeX and CSV."""
