"""Each sentence of a report's lead is read as a reader would, and its claim is worked out from the tables.

A sentence that no pattern here reads fails the test, so a new claim needs a new derivation.
"""

import io
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest

import analysis
from analysis.report.downloads import as_csv
from analysis.report.findings import findings
from analysis.report.study import study
from pipeline import cli
from tests.analysis.support import dataset

PIECES = {
    "<x>": r"(?:about )?(−?\d(?:[\d,]*\d)?(?:\.\d+)?(?:×10)?[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]*)",
    "<names>": r"((?:«[^»]*»(?:; and |; | and )(?=«))*«[^»]*»|both priors|all \d+ priors|any prior here)",
    "<rest>": r"(.*?)",
}
CLAIMS = {}


def claim(pattern):
    pattern = re.sub("|".join(PIECES), lambda piece: PIECES[piece[0]], pattern)
    return lambda check: CLAIMS.setdefault(re.compile(pattern + r"\.(?: |$)"), check)


def pairs(pattern, text):
    found = re.findall(re.sub("|".join(PIECES), lambda piece: PIECES[piece[0]], pattern), text)
    assert found
    return found


def value(text):
    text = text.replace(",", "").replace("−", "-").translate(str.maketrans("⁻", "^"))
    mantissa, raised = re.fullmatch(r"(.*?)(?:×?10([\^⁰¹²³⁴⁵⁶⁷⁸⁹]+))?", text).groups()
    return float(f"{mantissa or 1}e{(raised or '⁰').translate(str.maketrans('^⁰¹²³⁴⁵⁶⁷⁸⁹', '-0123456789'))}")


def shows(text, truth, digits=3):
    assert value(text) == pytest.approx(truth, rel=5.01 * 10.0**-digits)


class Reader:
    """Has the tables, and knows which prior and policy the text is about."""

    def __init__(self, found):
        for name, table in found.tables.items():
            setattr(self, name, None if table is None else pd.read_csv(io.BytesIO(as_csv(table))))
        self.label = dict(zip(self.policies["name"], self.policies["policy"], strict=True))
        self.label |= dict(zip(self.priors["name"], self.priors["prior"], strict=True))
        self.rules, self.horizon = self.policies.set_index("policy"), self.curves["n"].max()
        self.prior = self.it = None

    def all(self, text):
        if "«" not in text:
            return set(self.priors["prior"])
        found = set()
        for name in re.findall("«([^»]*)»", text):
            ranges = [] if name in self.label else re.findall(r"(\d+)(?: to (\d+))?", name)
            found |= {f"fixed_run(k={k})" for a, b in ranges for k in range(int(a), int(b or a) + 1)}
            found |= set() if ranges else {self.label[name]}
        return found

    def one(self, text):
        (label,) = self.all(text)
        return label

    def at(self, n=None, prior=None):
        rows = (self.curves["prior"] == (prior or self.prior)) & (self.curves["n"] == (n or self.horizon))
        return self.curves[rows].set_index("policy")

    def cell(self, policy=None, table=None):
        table = self.cells if table is None else table
        return table.set_index(["prior", "policy"]).loc[(self.prior, policy or self.it)]

    def judged(self, verdict, policy):
        return set(
            self.cells.query("verdict == @verdict and policy == @policy and status == 'done'")["prior"]
        )

    def best_of(self, role, n=None, prior=None):
        told, is_run = self.rules["told_horizon"], self.rules["rule_kind"] == "run"
        chosen = {"without": is_run & ~told, "with": ~is_run & ~told, "that": told, "untold": ~told}[role]
        return self.at(n, prior)["mean"].reindex(chosen.index[chosen]).min()

    def read(self, line):
        text = unescape(re.sub(r"<[^>]*>", "", re.sub(r'<b class="name">(.*?)</b>', r"«\1»", str(line))))
        while text:
            match = next(filter(None, (pattern.match(text) for pattern in CLAIMS)), None)
            assert match, f"No derivation for: {text}"
            CLAIMS[match.re](self, *match.groups())
            text = text[match.end() :]


REGRET = r"<x>(?: \([^)]*interval[^)]*\))?(?:, which is <x> times the least possible \(an excess of <x>\))?"


def regret_of(r, policy, n, regret, ratio, excess):
    r.it, point = policy, r.at(value(n)).loc[policy]
    shows(regret, point["mean"])
    assert bool(ratio) == (point["least_regret"] > 0)
    if ratio:
        shows(ratio, point["mean"] / point["least_regret"])
        shows(excess, point["mean"] - point["least_regret"])


@claim(
    r"At <x> pulls, <names>(?: is best, with a regret of|, whose curves coincide, are best, with a regret of"
    rf"| has a regret of| are tied for first place\. The lowest mean regret is) {REGRET}"
)
def _(r, n, who, *regret):
    ranked = r.at(value(n))
    assert r.all(who) == set(ranked.index[ranked["joint_low"] <= ranked["joint_high"].min()])
    regret_of(r, ranked["mean"].astype("float32").idxmin(), n, *regret)


@claim(
    r"(?:Tuned afresh to each horizon, )?(?:[Ii]t|<names>) is (not )?optimal in the limit"
    r"(?:: its gap tends to <rest>)?"
)
def _(r, who, negation, gap):
    r.it = r.one(who) if who else r.it
    assert r.cell()["verdict"] == f"{negation or ''}optimal"
    if negation:
        limit_gap(r.cell(), gap)


def limit_gap(cell, text):
    if text.startswith("a "):
        assert (text == "a random value") == (cell["limit_kind"] == "random")
        assert not cell["c"] - cell["limit"] > 1e-13
    else:
        shows(text, cell["c"] - cell["limit"])


@claim(r"Its gap (falls like|shows no clear law yet, and for now moves like) n<x>(?: \(in theory: [^)]*\))?")
def _(r, law, exponent):
    rate = r.cell(table=r.rates)
    assert rate["law"] == ("power" if law == "falls like" else "unclear")
    assert value(exponent) == pytest.approx(rate["exponent"], abs=5.01e-4)


@claim(r"Its gap (falls only logarithmically|levels off above 0)")
def _(r, law):
    assert r.cell(table=r.rates)["law"] == ("log" if "log" in law else "plateau")


@claim(r"The best policy that is optimal, <names>, has <x> times as much regret here")
def _(r, who, ratio):
    means = r.at()["mean"]
    optimal = means[[r.cell(policy)["verdict"] == "optimal" for policy in means.index]]
    assert optimal[r.one(who)] == pytest.approx(optimal.min())
    shows(ratio, optimal.min() / means.min())


def winners(r):
    return {prior: set(r.at(prior=prior).query("rank == 1").index) for prior in r.priors["prior"]}


@claim(
    r"At <x> pulls, (?:no one policy is best on every prior"
    r"|<names> (?:is|are) best(?:, or tied for best,)? on <names>)"
)
def _(r, n, who, where):
    assert value(n) == r.horizon
    assert set.intersection(*winners(r).values()) == (r.all(who) if who else set())


@claim(r"The best all-rounder is <names>: its regret is at most <x> times the winner's on each")
def _(r, who, ratio):
    behind = pd.concat([(means := r.at(prior=p)["mean"]) / means.min() for p in r.priors["prior"]], axis=1)
    shows(ratio, behind.dropna().max(axis=1).min())
    shows(ratio, behind.loc[r.one(who)].max())


@claim(
    r"The winner's regret ranges from <x> times the least possible \(on <names>\) "
    r"to <x> times the least possible \(on <names>\)"
)
def _(r, low, easiest, high, hardest):
    ratios = pd.Series(
        {p: (r.at(prior=p)["mean"] / r.at(prior=p)["least_regret"]).min() for p in r.priors["prior"]}
    )
    assert (r.one(easiest), r.one(hardest)) == (ratios.idxmin(), ratios.idxmax())
    shows(low, ratios.min())
    shows(high, ratios.max())


@claim(r"The simulation agrees with the exact curves in (?:all )?(\d+) [\w ]*checked cells")
def _(r, count):
    assert (r.check["outcome"] == "agrees").sum() == int(count)


@claim(r"<names> (?:is|are) (not )?optimal in the limit (?:only )?on <names>")
def _(r, who, negation, where):
    assert all(r.judged(f"{negation or ''}optimal", policy) == r.all(where) for policy in r.all(who))
    r.it = [*(r.it or []), *r.all(who)]


@claim(r"(?:([^«]*\.) )?The verdicts were proved by ([\w ()]*)(?:\. The tables of verdicts say which)?")
def _(r, reason, provers):
    cells = r.cells[r.cells["policy"].isin(r.it)]
    assert set(re.findall("paper|project", provers)) == set(cells["proved_by"].dropna())
    assert not reason or set(cells["verdict_reason"]) == {reason}


def best_k(r, n, prior=None):
    return r.rules["policy_k"][r.at(n, prior)["mean"].astype("float32").filter(like="fixed_run").idxmin()]


@claim(r"From <x> to <x> pulls, the best k (stays the same|changes with the horizon) on <names>")
def _(r, start, end, does, where):
    late = [n for n in r.curves["n"].unique() if value(start) <= n <= value(end)]
    same = {p for p in r.priors["prior"] if len({best_k(r, n, p) for n in late}) == 1}
    assert r.all(where) == (same if "same" in does else set(r.priors["prior"]) - same)


@claim(r"The best k of Fixed run is <rest> pulls")
def _(r, text):
    for k, horizons in pairs(r"(\d+)(?: \(tied[^)]*\))? at (.*?)(?: pulls|$)", text):
        assert {best_k(r, value(n)) for n in pairs("<x>", horizons)} == {int(k)}


@claim(r"A larger k than those swept may do better")
def _(r):
    assert r.at().loc[r.rules["policy_k"].idxmax(), "rank"] == 1


@claim(r"In the limit, Fixed run's gap is <rest>")
def _(r, text):
    for gap, word, k in pairs(r"(a value above 0 but below \S+|\S+) (at|from) k = (\d+)", text):
        ks = r.rules["policy_k"]
        for policy in ks.index[ks >= int(k) if word == "from" else ks == int(k)]:
            assert (r.cell(policy)["verdict"] == "optimal") == (gap == "0")
            limit_gap(r.cell(policy), gap)


@claim(r"Its gap (falls as a power of n|falls only logarithmically|levels off above 0) on <names>")
def _(r, law, where):
    rates = r.rates[r.rates["law"] == ("power" if "power" in law else "log" if "log" in law else "plateau")]
    assert r.all(where) == set(rates["prior"])


@claim(r"The gap is <rest> pulls")
def _(r, text):
    for gap, n in pairs("<x> at <x>", text):
        shows(gap, r.at(value(n))["mean"].item() / value(n))


@claim(r"Optimal in the limit: <names>")
def _(r, who):
    assert r.all(who) == {policy for policy in r.rules.index if r.prior in r.judged("optimal", policy)}


@claim(r"Not optimal: (.*\))")
def _(r, text):
    named = {r.one(who): gap for who, gap in pairs(r"<names> \(its gap tends to ([^)]*)\)", text)}
    assert named.keys() == {policy for policy in r.rules.index if r.prior in r.judged("not optimal", policy)}
    for policy, gap in named.items():
        limit_gap(r.cell(policy), gap)


@claim(r"Under <names>, the share of pulls on poor arms \(θ ≤ c/2\) is <rest> pulls\. The gap ends at <x>")
def _(r, who, text, gap):
    for share, n in pairs("<x> at <x>", text):
        shows(share, r.at(value(n))["expected_poor_share"][r.one(who)], 2)
    shows(gap, r.at()["mean"][r.one(who)] / r.horizon)


@claim(rf"Told the true prior, <names> has a regret at <x> pulls of {REGRET}")
def _(r, who, n, *regret):
    assert "assumed" not in r.one(who)
    regret_of(r, r.one(who), n, *regret)


@claim(r"<names> has (?:<x> times as much|the same) regret as with the true prior")
def _(r, who, ratio):
    r.it, means = r.one(who), r.at()["mean"]
    shows(ratio or "1", means[r.it] / means[re.sub(r", assumed=.*", ")", r.it)])


@claim(r"<names> has a gap of <x> at <x> pulls")
def _(r, who, gap, n):
    r.it = r.one(who)
    shows(gap, r.at(value(n))["mean"][r.it] / value(n))


@claim(r"<names> overtakes it at about <x> pulls, and stays ahead")
def _(r, who, n):
    curves = r.curves[r.curves["prior"] == r.prior].pivot(index="n", columns="policy", values="mean")
    ahead = curves[r.one(who)] < curves[r.it]
    assert ahead[ahead.index > 1.05 * value(n)].all()
    assert not ahead[ahead.index < 1.05 * value(n)].iloc[-2:].all()


@claim(rf"At <x> pulls, the best (without|with|that) [\w ]*? is <names>, with a regret of {REGRET}")
def _(r, n, role, who, *regret):
    regret_of(r, r.one(who), n, *regret)
    shows(regret[0], r.best_of(role))


EFFECT = "(divides the regret|saves nothing|makes no clear difference)"


def saving(r, advantage, effect, size, n=None, prior=None):
    without, given = ("without", "with") if "memory" in advantage else ("untold", "that")
    ratio = r.best_of(without, n, prior) / r.best_of(given, n, prior)
    assert {"divides": ratio > 1, "saves": ratio < 1, "makes": abs(ratio - 1) < 0.01}[effect.split()[0]]
    if size:
        shows(size, ratio)
    return ratio


MEMORY = "(?:[Mm]emory alone|[Hh]aving memory and the prior)"


@claim(rf"(So among these, {MEMORY}|Knowing the horizon(?: and the prior)? as well) {EFFECT}(?: by <x>)?")
def _(r, advantage, effect, size):
    saving(r, advantage, effect, size)


@claim(rf"{MEMORY} helps most at about <x> pulls, where <names> divides the regret by <x>")
def _(r, n, who, size):
    gains = pd.Series({at: r.best_of("without", at) / r.best_of("with", at) for at in r.curves["n"].unique()})
    shows(n, gains.idxmax(), 2)
    shows(size, r.best_of("without", gains.idxmax()) / r.at(gains.idxmax())["mean"][r.one(who)])


@claim(r"The (price of having no memory|worth of the horizon): at <x> pulls, (.*)")
def _(r, advantage, n, text):
    covered = set()
    for effect, places in pairs(rf"{EFFECT} (.*?)(?:\. It |$)", text):
        for size, where in pairs("(?:by <x> )?on <names>", places):
            covered |= r.all(where)
            for prior in r.all(where):
                saving(r, advantage, effect, size, value(n), prior)
    assert covered == set(r.priors["prior"])


@claim(r"A policy without memory knows only .* the least possible")
def _(r):
    assert (r.curves["joint_high"] >= r.curves["least_regret"]).all()


def read_the_lead(found, words):
    reader = Reader(found)
    for line in words.summary:
        reader.read(line)
    assert list(words.answers) == reader.priors["prior"].tolist()
    for reader.prior, lines in words.answers.items():
        for line in lines:
            reader.read(line)


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("paper", "is best, with"),
        ("growing_rate", "The gap is"),
        ("limit_by_k", "In the limit, Fixed run's gap is"),
        ("m_distributions", "Not optimal:"),
        ("open_question", "pulls on poor arms"),
        ("misspecified", "as with the true prior"),
        pytest.param("best_k", "The best k", marks=pytest.mark.heavy),
        pytest.param("discounting", "overtakes it", marks=pytest.mark.heavy),
        pytest.param("empirical", "is best, with", marks=pytest.mark.heavy),
        pytest.param("memorylessness", "memory alone", marks=pytest.mark.heavy),
        pytest.param("optimum", "times the least possible", marks=pytest.mark.heavy),
        pytest.param("schedules", "is best, with", marks=pytest.mark.heavy),
    ],
)
def test_each_ready_experiments_lead_answers_its_question_and_follows_from_the_tables(tmp_path, name, answer):
    shorter = ["horizon=1e4", "checkpoints=1", "replicates=0", "cluster=inline"]
    assert cli.main([f"experiment={name}", *shorter, f"store={tmp_path}/s.zarr"]) == 0
    found = study(analysis.open_sweep(tmp_path / "s.zarr"))

    words = findings(found)

    read_the_lead(found, words)
    assert words.question == found.sweep.attrs["question"] != ""
    assert any(answer in line for lines in words.answers.values() for line in lines)


def test_the_lead_follows_from_the_tables_where_means_are_simulated(store):
    ds = analysis.open_sweep(store).sel(n=slice(100)).drop_vars("expected_regret")
    found = study(ds.drop_sel(policy=["thompson", "two_target(m=3)"]))
    words = findings(found)

    read_the_lead(found, words)

    assert all("about" in lines[0] and "interval" in lines[0] for lines in words.answers.values())


@pytest.fixture(scope="module")
def three_classes():
    """Memory is worth a factor of 4 on the first prior, and nothing on the second."""
    n = 10 ** np.arange(1, 5)
    multiples = np.array([[40, 60, 10, 2], [6, 9, 12, 2]])
    return study(
        dataset(
            n,
            expected=multiples[..., None] * np.sqrt(n) / 100,
            least_regret=(("prior", "n"), [np.sqrt(n) / 100] * 2),
            rule_kind=("policy", ["run", "run", "recall", "boundary"]),
            told_horizon=("policy", [False, False, False, True]),
        )
    )


def test_the_price_of_no_memory_is_told_apart_from_the_worth_of_the_horizon(three_classes):
    words = findings(three_classes)

    read_the_lead(three_classes, words)
    summary = " ".join(line.striptags() for line in words.summary)
    assert "without the horizon divides the regret by 4 on prior0. It saves nothing on prior1." in summary
    assert "knowing it as well divides the regret by 5 on prior0 and by 3 on prior1." in summary


@pytest.mark.parametrize("is_told", [False, True])
def test_memory_is_not_alone_in_a_policy_that_is_told_the_prior(is_told):
    n = 10 ** np.arange(1, 5)
    facts = {"rule_kind": ("policy", ["run", "boundary"]), "told_prior": ("policy", [False, is_told])}
    found = study(dataset(n, expected=[[n**0.5, n**0.6 / 10]], **facts))
    words = findings(found)

    text = " ".join(words.answers["prior0"]).lower()
    assert (text.count("memory alone"), text.count("memory and the prior")) == ((0, 2) if is_told else (2, 0))


def test_a_list_of_laws_that_are_not_optimal_counts_those_that_it_leaves_out():
    n = 10 ** np.arange(1, 5)
    ds = dataset(n, expected=[np.outer(np.arange(1, 12), n) / 100], verdict="not optimal", limit=0.5)
    ds = ds.assign_coords(policy_name=("policy", ["random_run"] * 11))

    listed = findings(study(ds)).answers["prior0"][0].striptags()

    assert listed.count("its gap tends to") == 8
    assert listed.endswith("; and 3 more, which the tables name.")


@pytest.mark.parametrize(
    ("true", "false"), [("by 4.", "by 4.1."), (">p2<", ">p1<"), ("saves nothing", "divides the regret by 2")]
)
def test_a_false_claim_is_caught(three_classes, true, false):
    words = findings(three_classes)
    for lines in words.answers.values():
        lines[:] = [str(line).replace(true, false) for line in lines]

    with pytest.raises(AssertionError):
        read_the_lead(three_classes, words)
