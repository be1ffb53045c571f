"""The web console: its routes, its queries, and its pages in static/."""
