"""No total is fitted as an arm, no arm is dropped, and sums that arise by chance are read."""

import numpy as np
import pytest
from scipy import stats

from pipeline.checks import InputError
from pipeline.priors import Empirical
from pipeline.priors.fitting.counts_file import Columns, read_counts
from pipeline.priors.fitting.total_rows import find_totals

A, B, C, D, E = "a,12,401", "b,31,383", "c,9,150", "d,20,277", "e,5,96"
AB, CDE, ALL = "43,784", "34,523", "77,1307"


@pytest.fixture
def save(tmp_path):
    def write(rows, header="name,successes,trials"):
        (tmp_path / "arms.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
        return tmp_path / "arms.csv"

    return write


def size(found):
    return found.counts.arms.sum(), found.counts.arms @ found.counts.trials


@pytest.mark.parametrize(
    ("rows", "totals"),
    [
        ([f"Total: Keywords,{ALL}", A, B, C, D, E], [2]),
        ([A, B, f"GESAMT,{ALL}", C, D, E], [4]),
        ([A, B, f"Subtotal,{AB}", C, D, E, f"Subtotal,{CDE}", f"Grand Total,{ALL}"], [4, 8, 9]),
        ([f"Total (x),{AB}", A, B, f"Total (y),{CDE}", C, D, E], [2, 5]),
        ([A, C, B, D, E, f"Team Totals,{ALL}", f"Old Totals,{AB}", f"New Totals,{CDE}"], [7, 8, 9]),
        ([A, "x Total,12,401", B, C, D, E, "y Total,65,906"], [3, 8]),
    ],
)
def test_labelled_sums_are_left_out_and_named(save, rows, totals):
    report = Empirical(save(rows)).provenance()
    assert (report["arms"], report["trials"], report["total_rows"]) == (5, 1307, totals)
    assert report["summary"].endswith(f"{totals[-1]}.")


@pytest.mark.parametrize(
    ("rows", "totals"),
    [
        ([f",{ALL}", A, B, C, D, E], [2]),
        ([A, B, f"Yhteensä,{ALL}", C, D, E], [4]),
        ([A, B, f"North,{AB}", C, D, E, f"South,{CDE}"], [4, 8]),
        ([f"North,{AB}", A, B, C, D, E], [2]),
        ([A, C, B, D, E, f"North,{AB}", f"South,{CDE}"], [7, 8]),
        ([A, B, C, D, E, "Total: Account,395,2921"], [7]),
        ([A, B, C, D, E, "All campaigns,395,2921"], [7]),
        ([",395,2921", A, B, C, D, E], [2]),
        ([A, B, C, D, E, "Total: Other,3,50"], [7]),
    ],
)
def test_a_doubtful_row_is_refused_until_a_setting_settles_it(save, rows, totals):
    path = save(rows)
    with pytest.raises(InputError, match=rf"row {totals[0]} .*total_rows=\[{','.join(map(str, totals))}\]"):
        read_counts(path, Columns())
    assert size(read_counts(path, Columns(), total_rows=totals)) == (5, 1307)
    for kept in (totals, "all"):
        assert size(read_counts(path, Columns(), arm_rows=kept))[0] == len(rows)


@pytest.mark.parametrize(
    "rows",
    [
        ["a,10,100", "b,20,200", "North,30,300", "c,7,150", "d,9,50"],
        ["a,0,2", "b,1,2", "North,1,4", "c,1,1", "d,0,2", "South,1,3"],
    ],
)
def test_round_or_small_counts_do_not_hide_subtotals(save, rows):
    with pytest.raises(InputError, match="row 4 is the total"):
        read_counts(save(rows), Columns())


def test_rows_can_be_named_by_their_text(save):
    path = save([A, B, f"Osasumma,{AB}", C, D, E, f"Osasumma,{CDE}"])
    assert read_counts(path, Columns(), total_rows="Osasumma").total_rows == [4, 8]


def test_a_grand_total_gives_away_subtotals_that_sorting_has_scattered(save):
    with pytest.raises(InputError, match="row 4 is the total"):
        read_counts(save([C, f"x,{AB}", f"z,{ALL}", A, D, f"y,{CDE}", B, E]), Columns())


def test_arms_may_have_total_in_their_names(save):
    rows = [A, "Total Recall,3,50", B, "all in one,2,30", "sum41 tickets,1,900", ",4,70"]
    rows.append("You will not believe what it cost in total,6,81")
    assert size(read_counts(save(rows), Columns()))[0] == 7
    every_row = save([f"Total,{row}" for row in (A, B, C)], "device,name,successes,trials")
    assert size(read_counts(every_row, Columns()))[0] == 3


def test_an_arm_named_like_a_total_is_not_dropped_for_equalling_its_neighbour(save):
    with pytest.raises(InputError, match="row 3 is marked as a total"):
        read_counts(save(["a,0,1", "Brand Total,0,1", B, C]), Columns())


@pytest.mark.parametrize("total", ["3,6,60", "80,120,60"])
def test_an_unlabelled_total_of_a_frequency_table_is_refused(save, total):
    with pytest.raises(InputError, match="row 5 is the total"):
        read_counts(save(["0,2,10", "1,2,20", "2,2,30", total], "successes,trials,n"), Columns(arms="n"))


def doubts(table):
    return find_totals(table.astype(float), np.zeros(len(table), int), np.zeros(len(table), bool))[1]


SIZES = {
    "small": lambda rng, arms: rng.integers(1, 8, arms),
    "round": lambda rng, arms: rng.choice([50, 100, 200], arms),
    "skewed": lambda rng, arms: np.ceil(rng.lognormal(3, 1.5, arms)).astype(int),
}


def random_arms(rng, sizes, arms):
    trials = SIZES[sizes](rng, arms)
    return np.column_stack([rng.binomial(trials, rng.beta(2, 10, arms)), trials])


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("arms", [10, 100, 3000])
def test_chance_sums_seldom_raise_a_doubt(sizes, arms):
    rng = np.random.default_rng(0)
    refused = sum(bool(doubts(random_arms(rng, sizes, arms))) for _ in range(200))
    rate = 0.15 if (sizes, arms) == ("round", 10) else 0.02
    assert refused <= stats.binom.isf(1e-5, 200, rate)


@pytest.mark.parametrize("sizes", SIZES)
def test_a_large_file_reads_in_any_order(sizes):
    table = random_arms(np.random.default_rng(0), sizes, 100_000)
    for key in (np.zeros(len(table)), table[:, 0], -table[:, 1], table[:, 0] / table[:, 1]):
        assert not doubts(table[np.argsort(key, kind="stable")])


@pytest.mark.parametrize("sizes", SIZES)
def test_unlabelled_totals_are_found_even_among_small_counts(sizes):
    rng = np.random.default_rng(0)
    for _ in range(20):
        table = random_arms(rng, sizes, 200)
        place = rng.integers(201)
        assert place in doubts(np.insert(table, place, table.sum(axis=0), axis=0))
        grouped = np.vstack([[*group, group.sum(axis=0)] for group in np.split(table, 40)])
        assert len(set(doubts(grouped)) & set(range(5, 240, 6))) >= 36
