"""The study's tables, figures and page, from its run folder alone."""
