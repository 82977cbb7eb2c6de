"""Does glaucoma progress faster at a higher eye pressure? An ordinary regression by Gibbs sampling.

    python examples/glaucoma.py PATH

PATH is glaucoma.rds, with `progression` (dB/year) and `iop` (mmHg), or the folder that holds it.
"""

import argparse
from pathlib import Path

import followup as fu


def analyze(path, seed=1):
    data = fu.read(path / "glaucoma.rds" if path.is_dir() else path)
    prior = fu.Prior(beta=fu.Normal(0, var=10), residual=fu.InverseGamma(shape=3, rate=1))
    return data, fu.sample("progression ~ iop", data, prior=prior, draws=5000, seed=seed)


def main(path):
    data, post = analyze(path)
    print("DATA", fu.describe(data[["progression"]]).round(4).to_string(index=False), sep="\n\n")
    print("\nPOSTERIOR", post, sep="\n\n")
    slope = post.summary("iop").iloc[0]
    print(f"\n95% interval of the slope: {slope['lower']:.4f} to {slope['upper']:.4f} dB/year for each mmHg")
    print(f"P(slope < 0) = {post.probability('iop < 0'):.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", metavar="PATH", type=Path)
    try:
        main(parser.parse_args().path)
    except fu.FollowupError as error:
        raise SystemExit(error) from None
