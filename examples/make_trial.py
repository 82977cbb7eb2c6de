"""Write trial.csv: a simulated trial of an antidepressant, in which a fall in the score is an improvement."""

from pathlib import Path

import followup as fu

TRIAL = fu.Trial(
    means={"placebo": [-2.0, -3.8, -5.2, -6.0], "active": [-2.6, -5.6, -8.0, -9.5]},
    sd=[3.8, 4.8, 5.6, 6.2],
    correlation=[
        [1.00, 0.65, 0.52, 0.45],
        [0.65, 1.00, 0.72, 0.62],
        [0.52, 0.72, 1.00, 0.78],
        [0.45, 0.62, 0.78, 1.00],
    ],
    n=60,
    visits=["Week 2", "Week 4", "Week 8", "Week 12"],
    times={"week": [2, 4, 8, 12]},
    covariates={
        "sex": fu.Covariate(levels={"female": 0.6, "male": 0.4}, effect={"male": 0.8}),
        "baseline": fu.Covariate(mean=25, sd=4, effect=[-0.25, -0.35, -0.42, -0.45]),
    },
    sites=6,
    site_sd=1.0,
    dropout=fu.Dropout(0.215, previous=0.8, gaps=0.02),
    outcome="change",
)


def csv_text():
    data = fu.simulate(TRIAL, seed=1).round(1).astype({"week": int})
    data["change"] += 0.0  # no "-0.0"
    return data.to_csv(index=False, lineterminator="\n")


if __name__ == "__main__":
    Path(__file__).with_name("trial.csv").write_text(csv_text(), encoding="utf-8", newline="")
