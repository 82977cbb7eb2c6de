"""Plain sentences on what a result means."""
