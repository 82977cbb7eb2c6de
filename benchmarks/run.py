"""Time followup beside its R peers and print the ratios as a Markdown table."""

import argparse
import importlib
import tempfile
from pathlib import Path

from harness import Bench


def main():
    suites = sorted(path.stem.removeprefix("suite_") for path in Path(__file__).parent.glob("suite_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the outside data sets")
    parser.add_argument("--rscript", default="Rscript", help="the Rscript that has the peers installed")
    parser.add_argument("--only", nargs="+", choices=suites, default=suites)
    arguments = parser.parse_args()
    print("| Work | followup | Compared with | Ratio | Target | Met |\n| --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.data.resolve(), arguments.rscript, Path(scratch))
        for suite in arguments.only:
            for row in importlib.import_module(f"suite_{suite}").run(bench):
                ratio = f"{row.ratio:,.0f}" if row.ratio >= 100 else f"{row.ratio:.3g}"
                met = "yes" if row.ratio >= row.target else "**no**"
                print(f"| {row.work} | {row.ours} | {row.peer} | {ratio}x | {row.target:.3g}x | {met} |", flush=True)


if __name__ == "__main__":
    main()
