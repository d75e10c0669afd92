"""Self-contained HTML pages: their parts, their charts and their templates."""
