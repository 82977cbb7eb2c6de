"""One description of a report, and its rendering as HTML and as PDF."""
