"""Reports: their content, their files, and the code in them that claims to reproduce them."""

import html
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
import warnings
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import followup as fu
from followup.cli import main
from followup.present import check_report_path

TRIAL = Path(__file__).parents[2] / "examples" / "trial.csv"
FORMULA = "change ~ baseline + arm * visit + us(visit | subject)"
ODD_LABELS = ["<script>", "=1+1", "$x$", "[bold]", "#let", "*a* _b_ `c` @d \\e", "--ff'\"", "Δόση", "Плацебо", "安慰剂"]

pytestmark = pytest.mark.filterwarnings("ignore::followup.FollowupWarning")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copy(TRIAL, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a report's time, and the tests of its text do not need it."""

    def refuse(*_, **__):
        raise fu.OptionError("Not drawn in this test.")

    for name in fu.plot.__all__:
        monkeypatch.setitem(vars(fu.plot), name, refuse)


@pytest.fixture(scope="module")
def fit():
    return fu.fit(FORMULA, fu.read(TRIAL))


@pytest.fixture(scope="module")
def full_report(tmp_path_factory, fit):
    post = fu.sample(FORMULA, fu.read(TRIAL), prior="beta ~ Normal(0, sd=2)", draws=500, seed=7)
    path = tmp_path_factory.mktemp("report") / "both.html"
    fu.report([fit, post], path, reference="placebo", probabilities=["baseline < 0"])
    return post, path


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


def text_of(path):
    if Path(path).suffix == ".pdf":
        command = [program("pdftotext"), "-raw", "-enc", "UTF-8", str(path), "-"]
        text = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    else:
        text = html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", source_of(path), flags=re.DOTALL))
    return " ".join(text.split()).replace("\u2212", "-")


def source_of(path):
    return Path(path).read_text(encoding="utf-8")


def code_in(path):
    return html.unescape(re.search(r"<code>(.*?)</code>", source_of(path), re.DOTALL)[1])


def rows_of(path, caption):
    table = next(part for part in source_of(path).split("<table>") if caption in part.partition("</caption>")[0][:300])
    rows = re.findall(r"<tr>(.*?)</tr>", table.partition("<tbody>")[2].partition("</tbody>")[0])
    return [re.findall(r"<td[^>]*>(.*?)</td>", row.replace("\u2212", "-")) for row in rows]


def test_the_finding_comes_first_and_the_call_last(full_report):
    page = source_of(full_report[1])
    headings = re.findall(r"<h2>(.*?)</h2>", page)
    assert headings[:6] == ["Finding", "Data", "Model", "Estimates", "Figures", "Diagnostics"]
    assert headings[-1] == "Reproducing this report"
    assert re.search(r'<p class="lead">At Week 12, mean change is .* lower for active than for placebo', page)
    assert page.count("<img") == 9
    assert "is left out" not in page


def test_a_fit_and_a_posterior_stand_side_by_side(full_report, fit):
    post, path = full_report
    rows = rows_of(path, "Differences in mean")
    for result, place, name in ((fit, 2, "estimate"), (post, 6, "mean")):
        table = result.contrasts("arm", by="visit", reference="placebo")
        shown = [[float(row[place]), *map(float, row[place + 2].split(" to "))] for row in rows]
        np.testing.assert_allclose(shown, table[[name, "lower", "upper"]], atol=0.005)
    assert [row[:2] for row in rows] == [["active vs placebo", f"Week {week}"] for week in (2, 4, 8, 12)]


def test_the_observed_outcomes_are_those_of_the_file(full_report):
    groups = pd.read_csv(TRIAL).groupby(["visit", "arm"])["change"]
    for visit, *cells in rows_of(full_report[1], "Observed change"):
        for arm, count, moments in zip(["active", "placebo"], cells[::2], cells[1::2], strict=True):
            values = groups.get_group((visit, arm))
            assert count == f"{values.count()} ({100 * values.count() / 60:.1f})"
            assert moments == f"{values.mean():.2f} ({values.std():.2f})"


def test_facts_notes_seed_and_checksum_reach_the_report(full_report, fit):
    post, path = full_report
    text = text_of(path)
    assert post.notes
    for said in [*post.notes, *(text for _, text in [*fit.facts, *post.facts])]:
        assert said in text
    assert f"SHA-256 {fit.design.inputs.attrs['source']['sha256']} Seed 7 " in text
    assert str(TRIAL.parent) not in source_of(path)
    assert str(path.parent) not in source_of(path)


@pytest.mark.parametrize("suffix", [".html", ".pdf"])
def test_both_formats_hold_every_note_and_table(folder, no_figures, suffix):
    data = fu.read("trial.csv").assign(twice=lambda table: 2 * table["baseline"])
    data["baseline"] = data["baseline"].where(data["subject"] != 17)
    fit = fu.fit("change ~ baseline + twice + arm * visit + us(visit | subject)", data)
    wide = pd.DataFrame(np.arange(40).reshape(2, 20) + 7000, columns=[f"c{i}" for i in range(20)])
    tables = {"Tests": fit.anova(), "Wide": wide, "Matrix": fit.covariance, "Empty": wide.iloc[:0, :2]}
    text = text_of(fu.report(fit, f"r{suffix}", title="My trial", tables=tables, notes=["Checked twice."]))
    assert text.startswith("My trial")
    for said in [*fit.notes, "Checked twice.", "Left out altogether: subject 17.", "1 of 60 for placebo", "Tests."]:
        assert said in text
    assert all(str(value) in text for value in wide.to_numpy().ravel())


@pytest.mark.parametrize("suffix", [".html", ".pdf"])
def test_labels_appear_as_typed(folder, suffix):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"$组$": np.repeat(ODD_LABELS, 4), "y": rng.normal(size=4 * len(ODD_LABELS))})
    fit = fu.fit("y ~ `$组$`", data)
    with warnings.catch_warnings(action="error"):  # Matplotlib warns of a letter that its fonts lack
        path = fu.report(fit, f"r{suffix}", arm="$组$", title=" ".join(ODD_LABELS), labels={"y": "</title>#y"})
    text = text_of(path)
    assert "".join(text.split()).startswith("".join(" ".join(ODD_LABELS).split()))
    assert "mean </title>#y is" in text
    for label in ODD_LABELS:
        assert text.count(label) >= 3, label  # a sentence and two tables at least
    if suffix == ".html":
        assert "<script" not in source_of(path)


def reproduce(result, folder, **options):
    """Run the report's own code, and return the two reports' text."""
    first = text_of(fu.report(result, "r.html", **options))
    code = code_in("r.html")
    (folder / "r.html").unlink()
    exec(code, {})
    return first, text_of("r.html")


def wide_trial():
    wide = pd.read_csv("trial.csv").pivot(index=["subject", "arm", "site", "baseline"], columns="week", values="change")
    wide.add_prefix("Week").reset_index().to_csv("wide.csv", sep=";", index=False, na_rep="-99")
    return fu.to_long(fu.read("wide.csv", missing=["-99"]), ["Week2", "Week4", "Week8"], visit="week", outcome="y")


def results_to_reproduce(kind):
    data, formula = wide_trial(), "y ~ baseline + arm * week + us(week | subject)"
    if kind == "fit":
        options = {"method": "ml", "missing": "complete", "vcov": "cr2", "weights": "baseline", "structure": "ar1"}
        return [fu.fit(formula, data, **options), fu.fit(formula, data, df="kenward-roger", visit_order=[8, 4, 2])]
    if kind == "posterior":
        effects = {fu.Contrasts("arm", at={"week": 8}): fu.Normal(-1 / 3, sd=np.pi)}
        prior = fu.Prior(effects=effects, residual=fu.InverseWishart(df=4, scale=np.eye(3) * 10 / 3))
        return [fu.sample(formula, data, prior=prior, draws=200), fu.sample(formula, data, draws=200, chains=2)]
    if kind == "imputation":
        events = pd.DataFrame({"subject": [61, 62], "week": [4, 8], "strategy": ["copy-reference", None]})
        imputed = fu.impute(formula, data, arm="arm", reference="placebo", events=events, imputations=20)
        other = imputed.with_strategy("jump-to-reference").analyze(delta={"active": [0, 1, 2]}, df="rubin")
        return [imputed, other, other.tipping_point(visit=4, level=0.9)]
    if kind == "sites":
        return fu.sample(formula, data, site="site", errors="student-t", df=5, draws=100)
    if kind == "many":
        return fu.fit_many("~ arm * week + us(week | subject)", data, ["y"], contrasts="arm", by="week", level=0.8)
    if kind == "data":
        return data
    trial = fu.Trial(
        means={"a": [0, 0], "b": [0, 1 / 3]}, sd=1, correlation=0.5, n=9, dropout=fu.Dropout(0.2, gaps=0.1)
    )
    return fu.study(trial, "y ~ arm * visit + us(visit | subject)", n=[10, 20], replicates=10, workers=1)


@pytest.mark.parametrize("kind", ["fit", "posterior", "sites", "imputation", "study", "many", "data"])
def test_the_code_in_a_report_gives_the_same_report(folder, no_figures, kind):
    options = {"level": 0.9, "reference": "placebo", "labels": {"y": 'a "score"'}}
    options = {} if kind in ("study", "many", "data") else options
    first, second = reproduce(results_to_reproduce(kind), folder, **options)
    assert first == second


@pytest.mark.parametrize(
    "change", [lambda d: d[d["site"] != d["site"][0]], lambda d: d.assign(change=-d["change"])], ids=["rows", "values"]
)
def test_a_table_changed_after_reading_is_not_passed_off_as_the_file(folder, no_figures, change):
    path = fu.report(fu.fit(FORMULA, change(fu.read("trial.csv"))), "r.html")
    assert "The table was changed after it was read" in text_of(path)
    assert "fu.read" not in code_in(path)


def test_a_column_that_only_an_analysis_uses_is_checked_too(folder, no_figures):
    data = fu.read("trial.csv").assign(sex=lambda table: table["sex"][::-1].to_numpy())
    imputed = fu.impute(FORMULA, data, arm="arm", method="conditional-mean")
    assert "was changed after" in text_of(fu.report(imputed.analyze("change ~ arm + sex"), "r.html"))


def test_the_shell_line_has_the_drawn_seed_and_no_absolute_path(folder, no_figures):
    arguments = ["sample", str(folder / "trial.csv"), FORMULA, "--draws", "200", f"--report={folder / 'r.html'}"]
    assert main(arguments) == 0
    assert str(folder) not in source_of("r.html")
    first, line = text_of("r.html"), code_in("r.html")
    (folder / "r.html").unlink()
    assert main(shlex.split(line.replace("\\\n", ""))[1:]) == 0
    assert text_of("r.html") == first


def test_bad_paths_are_refused_and_the_input_is_kept(folder, monkeypatch):
    fit = fu.fit("change ~ arm", fu.read("trial.csv"))
    (folder / "link.html").symlink_to("trial.csv")
    (folder / "folder.html").mkdir()
    for path, message in [("r.docx", ".html or .pdf"), ("no/r.html", "no folder"), ("folder.html", "is a folder")]:
        with pytest.raises(fu.OptionError, match=message):
            check_report_path(path)
    with pytest.raises(fu.OptionError, match="overwrite the input"):
        fu.report(fit, "link.html")
    assert (folder / "trial.csv").read_bytes() == TRIAL.read_bytes()
    monkeypatch.setitem(sys.modules, "typst", None)
    with pytest.raises(fu.MissingExtraError, match=r"\.\[pdf\]"):
        check_report_path("r.pdf")


def test_a_failed_report_leaves_the_old_one(folder, fit):
    (folder / "r.html").write_text("old")
    with pytest.raises(fu.FollowupError):
        fu.report(fit, "r.html", reference="nobody")
    assert source_of("r.html") == "old"


def test_explaining_imports_no_drawing_library():
    code = (
        f"import sys, followup as fu; fu.explain(fu.fit('change ~ arm', fu.read({str(TRIAL)!r}))); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "followup.present.explaining" in loaded
    assert not {"matplotlib", "jinja2", "typst", "numba"} & set(loaded)


def requests_from(page, scratch):
    """The addresses that Chromium asks for on behalf of a local page. It can resolve no name."""
    log = scratch / "net.json"
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    options = [f"--user-data-dir={scratch / 'profile'}", f"--log-net-log={log}"]
    options.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    command = [program("chromium"), *flags.split(), *options, page.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    assert "Reproducing this report" in done.stdout
    events = [event.get("params", {}) for event in json.loads(source_of(log))["events"]]
    return {event["url"] for event in events if "url" in event and "file:" in event.get("network_isolation_key", "")}


def test_the_page_asks_for_nothing_outside_itself(full_report, tmp_path):
    """Without its content policy, which would hide a request, and with one image of our own to prove the log."""

    class Quiet(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Quiet) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        control = f"http://127.0.0.1:{server.server_port}/control.png"
        source, policies = re.subn(r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", source_of(full_report[1]))
        page = tmp_path / "page.html"
        page.write_text(source.replace("</main>", f'<img src="{control}"></main>'), encoding="utf-8")
        try:
            assert (policies, requests_from(page, tmp_path)) == (1, {control})
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("change ~ 1", {}),
        ("log(change + 40) ~ arm * week + sp_exp(day | subject)", {"arm": "arm"}),
        ("change ~ arm * day + rs(day | subject)", {}),
        ("change ~ arm * name + us(name | arm / subject)", {}),
        ("change ~ estimate * mean + cs(mean | subject)", {}),
        ("change ~ sex + ns(baseline, 3)", {"arm": "baseline"}),
    ],
)
def test_other_models_have_reports(folder, formula, options):
    data = fu.read("trial.csv")
    data["day"] = 7 * data["week"] + np.random.default_rng(1).uniform(-3, 3, len(data))
    data["name"] = data["week"].map({2: "soon", 4: "later", 8: "late", 12: "end"})
    fit = fu.fit(formula, data.assign(estimate=data["arm"], mean=data["week"]))
    text = text_of(fu.report(fit, "r.html", **options))
    assert any(
        sentence.partition(": ")[2] in text for sentence in fu.explain(fit, **options).sentences if ": " in sentence
    )
    assert not re.search(r"\bnan\b|is left out", text)
    assert ("This is the last visit" in text) == ("mean" in formula)


@pytest.mark.parametrize("suffix", [".html", ".pdf"])
def test_the_two_real_analyses(dataset, tmp_path, no_figures, suffix):
    data = fu.to_long(dataset("Schizo_PANSS.rda"), ["Week1", "Week4", "Week8"], visit="week", outcome="panss")
    fit = fu.fit("panss ~ Treat * week + us(week | Id)", data, method="ml", missing="complete")
    text = text_of(fu.report(fit, tmp_path / f"panss{suffix}"))
    beta = fit.coefficients().set_index("term")["estimate"]
    effect = 2 * (beta["Treat"] + 8 * beta["Treat:week"])
    assert f"At week 8, mean panss is an estimated {-effect:.2f} lower for Treat = 1 than for Treat = -1" in text
    assert "1,343 of 2,151 subjects" in text
    eyes = dataset("glaucoma.rds")
    text = text_of(fu.report(fu.fit("progression ~ iop", eyes), tmp_path / f"glaucoma{suffix}", units="dB/year"))
    assert f"{-np.polyfit(eyes['iop'], eyes['progression'], 1)[0]:.4f} dB/year lower where iop is 1 higher" in text
