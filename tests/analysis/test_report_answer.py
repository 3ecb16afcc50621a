"""The answer's table follows the declaration, and each entry is the number that the store gives."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import analysis
import pipeline
from analysis.report.answer import answer
from analysis.report.study import study
from analysis.report.terminal import WIDTH, as_text
from pipeline import InputError, cli
from pipeline.grid.folders import BUILT_IN
from pipeline.policies import AlphaRate, FixedRun, Gittins
from pipeline.priors import Uniform
from tests.analysis.report_support import hostile_sweep, value_of
from tests.analysis.support import dataset

N = np.array([100, 10**4, 10**6])
EXPERIMENTS = sorted(file.stem for file in (BUILT_IN / "experiment").glob("*.yaml"))
QUICK = ("smoke", "misspecified")


def answer_to(ds, **declared):
    return answer(study(ds.assign_attrs(answer=json.dumps(declared)) if declared else ds))


def table_of(found, prior=0):
    return {name: row[prior][:3] for name, row in found.rows}


def value(entry):
    return value_of(entry.text)


def with_multiples(multiples, **coords):
    """Return a sweep on one prior whose regrets are these multiples of the least, over (policy, n)."""
    ds = dataset(N, expected=[np.sqrt(N) * multiples], least_regret=(("prior", "n"), [np.sqrt(N)]))
    return ds.assign_coords({name: ("policy", values) for name, values in coords.items()})


@pytest.fixture
def families():
    return with_multiples(
        np.array([[2, 5, 9], [3, 4, 7], [4, 3, 2], [1.5, 1.5, 1.5]]),
        policy_name=["fixed_run", "fixed_run", "cbt", "cbt"],
        policy_k=[2, 5, np.nan, np.nan],
        policy_clock=["", "", "pulls", ""],
        told_horizon=[False, False, False, True],
    )


def test_a_sweep_that_declares_nothing_gets_the_multiple_of_the_least_regret(families):
    found = answer_to(families)

    assert table_of(found) == {
        "Fixed run, k = 2": ("9.00", "", False),
        "Fixed run, k = 5": ("7.00", "", False),
        "CBT, pulls' clock": ("2.00", "", False),
        "CBT": ("1.50", "", True),
    }
    assert found.sentences[0] == "Of those swept, the best on this prior at 10⁶ pulls: CBT."
    assert table_of(answer_to(families.drop_vars("least_regret")))["CBT"][0] == "1,500"


def test_a_group_shows_its_best_policy_and_names_it_and_no_policy_is_left_out(families):
    groups = [
        {"name": "Told", "told_horizon": True},
        {"name": "No clock", "policy_clock": None, "policy_k": [5, 2]},
        {"name": "Absent", "policy_discount": 0.9},
    ]

    assert table_of(answer_to(families, groups=groups)) == {
        "Told": ("1.50", "CBT", True),
        "No clock": ("7.00", "Fixed run, k = 5", False),
        "Absent": ("none swept", "", False),
        "CBT, pulls' clock": ("2.00", "", False),
    }


def test_rows_by_coordinates_are_named_by_what_they_share(families):
    assert table_of(answer_to(families.isel(policy=[0, 1]), by=["policy_name"], horizons=3)) == {
        "At 100 pulls": ("2.00", "k = 2", False),
        "At 10,000 pulls": ("4.00", "k = 5", False),
        "At 10⁶ pulls": ("7.00", "k = 5", False),
    }
    assert [*table_of(answer_to(families, by="told_horizon"))] == ["told_horizon: no", "CBT"]


@pytest.mark.parametrize(
    "declared", [{"by": ["policy_clok"]}, {"groups": [{"name": "A", "policy_clok": None}]}]
)
def test_a_misspelt_parameter_is_pointed_out(families, declared):
    (warning,) = answer_to(families, **declared).warnings
    assert warning.endswith("policy_clok, which no policy here has. Did you mean policy_clock?")
    assert not answer_to(families, by=["policy_clock"]).warnings


def test_a_simulated_baseline_is_not_called_exact(tmp_path):
    ds = pipeline.sweep(Uniform(), FixedRun(2), 100, 30, tmp_path / "s.zarr", exact=False, cluster="inline")
    found = answer_to(ds, measure="over_baseline", groups=[{"name": "All"}], baseline="All")
    assert table_of(found)["All"][0] == "1"
    assert "Values are exact." not in found.sentences


def test_a_baseline_is_the_best_of_its_group(families):
    groups = [{"name": "Runs", "policy_name": "fixed_run"}]

    found = answer_to(families, measure="over_baseline", groups=groups, baseline="Runs")

    assert [value(row[0]) for _, row in found.rows] == [1, 0.286, 0.214]


@pytest.mark.parametrize(("early", "shown"), [(1.2, ("1.20", "p0; at 10,000 pulls")), (3, ("4.00", "p1"))])
def test_a_policy_that_stops_early_stands_for_its_row_only_if_it_led_when_it_stopped(early, shown):
    ds = with_multiples(np.array([[9, early, np.nan], [2, 2, 4]]))

    assert table_of(answer_to(ds, by=[]))["All the policies"][:2] == shown


def test_a_row_that_has_stopped_does_not_repeat_itself_at_a_later_horizon():
    found = answer_to(with_multiples(np.array([[2, 3, np.nan], [5, 5, 5]])), horizons=3)

    assert [row[0].text for name, row in found.rows if name == "p0"] == ["2.00", "3.00", "stopped"]
    assert as_text(found).splitlines()[-3:] == ["At 1e6 pulls:", "p0  stopped", "p1  5.00 *"]
    assert found.as_table()["n"].tolist() == N.repeat(2).tolist()


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(0, 2**32), st.lists(st.integers(0, 2), min_size=2, max_size=5))
def test_each_entry_is_the_least_of_its_row_and_the_claim_holds_on_every_prior(seed, kinds):
    regret = np.random.default_rng(seed).uniform(1, 90, (2, len(kinds), 3))
    ds = dataset(N, expected=regret).assign_coords(policy_kind=("policy", np.array(kinds, float)))

    found = answer_to(ds, measure="regret", groups=[{"name": f"g{k}", "policy_kind": k} for k in set(kinds)])

    for name, row in found.rows:
        least = regret[:, np.equal(kinds, int(name[1])), -1].min(axis=1)
        assert list(map(value, row)) == pytest.approx(least, rel=5e-3)
    winners = {f"g{kinds[j]}" for j in regret[..., -1].argmin(axis=1)}
    if len(set(kinds)) > 1:
        assert found.sentences[0].startswith("Of those swept")
        assert found.sentences[0].endswith(f": {min(winners)}.") == (len(winners) == 1)


def test_a_simulated_entry_has_its_standard_error_and_ties_are_marked():
    regret = 50 * (1 + 0.2 * np.resize([-1, 1], (40, 1))) * np.ones(3)

    found = answer_to(dataset(N, [[regret, regret + 0.1, regret / 2 + 60]]), measure="regret")

    assert [*table_of(found).values()] == [
        ("50.0 ± 1.6", "", True),
        ("50.1 ± 1.6", "", True),
        ("85.00 ± 0.80", "", False),
    ]


@pytest.mark.parametrize(("limit", "gap"), [(0.75, "0.250"), (1 - 1e-9, "1.00×10⁻⁹"), (1, "above 0")])
def test_a_limit_that_rounds_to_c_never_looks_optimal(limit, gap):
    facts = {"verdict": "not optimal", "limit": limit, "limit_kind": "constant"}
    ds = dataset(
        [1, 10], expected=[[[0.5, 4]]], **{k: (("prior", "policy"), [[v]]) for k, v in facts.items()}
    )

    assert table_of(answer_to(ds, measure="limit_gap"))["p0"][0] == gap


def swept(path, priors, policies, **options):
    options |= {"cluster": "inline", "progress": False, "optimum": False}
    return pipeline.sweep(priors, policies, 1000, 0, path / "s.zarr", **options)


def test_a_sweep_from_python_declares_its_table_and_a_limit_is_called_random_only_if_it_is(tmp_path):
    ds = swept(tmp_path, Uniform(0, 0.6), [Gittins(0.9), AlphaRate(0.1)], answer={"measure": "limit_gap"})

    (_, [constant]), (_, [random]) = answer_to(ds).rows

    assert value(constant) == pytest.approx(0.6 - ds["limit"].values[0, 0], rel=5e-3)
    assert random.text == "random, above 0"


def test_a_policy_that_was_swept_on_one_prior_is_not_called_optimal_on_both(tmp_path):
    swept(tmp_path, Uniform(0.5, 1), FixedRun(1))

    found = answer_to(swept(tmp_path, Uniform(), FixedRun(2)), measure="verdict")

    assert sorted(entry.text for _, row in found.rows for entry in row) == 2 * ["not swept"] + 2 * ["optimal"]
    assert found.sentences[0].startswith("None of those swept")


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ("gap", "no mapping"),
        ({"mesure": "gap"}, "answer.mesure is no setting"),
        ({"measure": "speed"}, "Use one of over_least_regret"),
        ({"by": ["colour"]}, "describes no policy"),
        ({"by": 3}, "Use a list"),
        ({"horizons": 0}, "answer.horizons"),
        ({"groups": {"name": "a"}}, "no list"),
        ({"groups": [{"stationary": True}]}, "has no name"),
        ({"groups": [{"name": "a"}, {"name": "a"}]}, "its own name"),
        ({"groups": [{"name": "a", "policy_k": {"above": 2}}]}, "a word, a number"),
        ({"measure": "over_baseline", "baseline": "a"}, "no group's name"),
    ],
)
def test_a_bad_declaration_is_refused_before_any_work(tmp_path, declared, message):
    with pytest.raises(InputError, match=message):
        swept(tmp_path, Uniform(), FixedRun(1), answer=declared)

    assert not list(tmp_path.iterdir())


def test_users_text_cannot_command_the_terminal():
    printed = as_text(
        answer_to(hostile_sweep().assign_attrs(question="\x1b[2Jq"), groups=[{"name": "\x1b[1m"}])
    )

    assert "\x1b" not in printed
    assert max(map(len, printed.splitlines())) <= WIDTH


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.heavy) for name in EXPERIMENTS]
)
def test_each_ready_experiment_has_a_short_answer_with_an_entry_in_every_row(tmp_path, name):
    shorter = [
        "horizon=1e4",
        "checkpoints=1",
        f"replicates={10 if name in ('smoke', 'memorylessness') else 0}",
    ]
    assert cli.main([f"experiment={name}", *shorter, "cluster=inline", f"store={tmp_path}/s.zarr"]) == 0
    ds = analysis.open_sweep(tmp_path / "s.zarr")

    found = answer_to(ds)

    lines = as_text(found).splitlines()
    assert found.question == ds.attrs["question"] != "" != ds.attrs["answer"]
    assert len(" ".join([*found.sentences, found.caption]).split()) < 120
    assert len(lines) + len(["", "Report:"]) < 45
    assert max(map(len, lines)) <= WIDTH
    assert len(found.columns) == ds.sizes["prior"]
    assert all(any(entry.policy for entry in row) for _, row in found.rows if row)
