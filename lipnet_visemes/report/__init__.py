"""Figures, the page and the terminal table, drawn from a run folder alone."""
