"""Raw exports: several rows to an arm, blanks, sheets and DataFrames."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.checks import InputError
from pipeline.priors import Empirical
from pipeline.priors.fitting.counts import tally
from pipeline.priors.fitting.counts_file import Columns, read_counts

ARMS = pd.DataFrame({"ad": ["a", "b", "c"], "successes": [3, 14, 0], "trials": [250, 411, 62]})
DAYS = pd.DataFrame(
    {
        "day": [1, 1, 1, 2, 2],
        "ad": ["é a", "è a", "c", "é  a", "è a"],
        "successes": [3, 5, np.nan, np.nan, 9],
        "trials": [130, 190, 62, 120, 221],
    }
)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_days_add_up_to_their_arms(tmp_path, encoding):
    total = pd.DataFrame({"day": ["Total"], "successes": [17], "trials": [723]})
    pd.concat([DAYS, total]).to_csv(tmp_path / "days.csv", index=False, encoding=encoding)
    prior = Empirical(tmp_path / "days.csv", by="Ad", blank=0)
    assert prior == Empirical(ARMS)
    assert prior.provenance()["total_rows"] == [7]
    summaries = [each.provenance()["summary"] for each in (prior, Empirical(ARMS), Empirical(DAYS, blank=0))]
    assert ["set prior.by" in summary for summary in summaries] == [False, False, True]
    assert Empirical(tmp_path / "days.csv", by=["ad", "day"], blank=0).provenance()["arms"] == 5


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(st.lists(st.tuples(st.sampled_from("abcdA"), st.integers(1, 9), st.integers(0, 99)), min_size=1))
def test_by_is_a_sum_over_groups(rows):
    frame = pd.DataFrame(rows, columns=["ad", "successes", "failures"])
    sums = frame.groupby("ad").sum().astype(float)
    found = read_counts(frame, Columns(by=("ad",)), arm_rows="all").counts
    np.testing.assert_array_equal(found, tally(sums.successes.values, sums.sum(axis=1).values))


@pytest.mark.parametrize(("name", "message"), [(None, "row 2, ad is empty"), ("1.20211E+17", "was rounded")])
def test_a_row_whose_arm_is_in_doubt_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        Empirical(ARMS.assign(ad=["a", "b", name]), by="ad")


def test_a_frame_is_read_as_its_file_is_and_stays_behind(tmp_path):
    ARMS.to_csv(tmp_path / "arms.csv")
    with_total = pd.concat([ARMS.set_index("ad"), pd.DataFrame({"successes": 17, "trials": 723}, ["Total"])])
    for frame in (ARMS, ARMS[::-1].convert_dtypes(), with_total):
        assert Empirical(frame) == Empirical(tmp_path / "arms.csv")
    prior = Empirical(DAYS.set_index("ad").convert_dtypes(), by="ad", blank=0)
    assert prior == Empirical(ARMS) == pickle.loads(pickle.dumps(prior))
    assert b"pandas" not in pickle.dumps(prior)
    assert "in a DataFrame" in prior.provenance()["summary"]
    with pytest.raises(InputError, match="The DataFrame, row 2, successes is empty"):
        Empirical(DAYS)


def test_the_sheet_that_was_read_is_named(tmp_path):
    path = tmp_path / "ads.xlsx"
    with pd.ExcelWriter(path) as book:
        for name, frame in {"February": ARMS[:2], "March": ARMS, "2024": ARMS[1:], "Notes": ARMS.ad}.items():
            frame.to_excel(book, sheet_name=name, index=False)
    for sheet, name, arms in [(None, "February", 2), ("march", "March", 3), (2024, "2024", 2)]:
        report = Empirical(path, sheet=sheet).provenance()
        assert (report["sheet"], report["arms"]) == (name, arms)
        assert f"sheet '{name}' of ads.xlsx" in report["summary"]
    for sheet, message in [
        ("April", "no sheet.*'February', 'March'"),
        ("Notes", "sheet Notes needs.*'March'"),
    ]:
        with pytest.raises(InputError, match=message):
            Empirical(path, sheet=sheet)
