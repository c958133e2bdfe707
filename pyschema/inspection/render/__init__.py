"""Reports as text for a terminal, as JSON and as a page."""
