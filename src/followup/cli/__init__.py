"""The command line: arguments in, library calls, output out.

Commands import the library only when they run, so that --help answers at once.
"""

from followup.cli.app import main, run

__all__ = ["main", "run"]
