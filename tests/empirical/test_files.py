"""Counts files as people save them."""

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.checks import InputError
from pipeline.priors import Empirical
from pipeline.priors.counts import Columns, read_counts
from pipeline.tables import read_rows, to_number

CLEAN = "successes,trials\n12,1500\n0,20\n7,9\n7,9\n"
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "header case and spaces": CLEAN.replace("successes,trials", ' Successes , "TRIALS"'),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n,\n \n"),
    "title": "Clicks, by arm; spring\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "decimals": "successes,trials\n12.0,1.5e3\n0.00,20\n7,9\n+7,9.",
    "decimal commas": "successes;trials;rate\n12,0;1 500;0,008\n0,0;20;0,0\n7,0;9;0,78\n7,0;9;0,78\n",
    "extra columns": 'trials,name,successes,\n9,"a, b",7\n9,"c\nd",7,,note\n20,,0\n1500,é,12\n',
    "failures": "failures,successes\n1488,12\n20,0\n2,7\n2,7\n",
    "trials and failures": "successes,failures,trials\n12,1488,1500\n0,20,20\n7,2,9\n7,2,9\n",
    "two files joined": CLEAN.replace("0,20\n", "0,20\n# second batch\nsuccesses,trials\n"),
    "an untried arm": CLEAN + "0,0\n",
    "a total": "arm,successes,trials\na,12,1500\nb,0,20\nc,7,9\nd,7,9\nTotal,26,1538\n",
}


@pytest.fixture
def save(tmp_path):
    def write(text, name="arms.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


def same(one, other):
    return (one, hash(one), one.label, one.law) == (other, hash(other), other.label, other.law)


def test_a_clean_file_gives_its_counts(save):
    counts = read_counts(save(CLEAN), Columns())
    assert [column.tolist() for column in counts] == [[7, 0, 12], [9, 20, 1500], [2, 1, 1]]


@pytest.mark.parametrize("form", SAVED)
def test_another_form_gives_the_same_prior(save, form):
    assert same(Empirical(save(SAVED[form], "other.txt")), Empirical(save(CLEAN)))


def test_names_in_a_windows_encoding_do_no_harm(save):
    text = SAVED["extra columns"]
    assert same(Empirical(save(text, "other.csv", "cp1252")), Empirical(save(CLEAN)))


def test_a_workbook_gives_the_same_prior(save, tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Spring"],
        [],
        [None, "Clicks", "Page views"],
        *([None, *r] for r in ([12.0, "1500"], [0, 20])),
    ):
        book.active.append(row)
    for _ in range(2):
        book.active.append(["seven", 7, 9])
    book.save(tmp_path / "arms.XLSX")
    assert [number for number, _ in read_rows(tmp_path / "arms.XLSX")] == [1, 3, 4, 5, 6, 7]
    prior = Empirical(tmp_path / "arms.XLSX", successes="clicks", trials="page_views")
    assert same(prior, Empirical(save(CLEAN)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title\n\nsuccesses,trials\n1,2\n\n5,3\n", "row 6 has 5 successes in 3 trials"),
        (CLEAN + "-1,3\n", "row 6, successes: -1 is not allowed"),
        (CLEAN + "1,\n", "row 6, trials is empty"),
        (CLEAN + ",4\n", "row 6, successes is empty"),
        (CLEAN + "NA,4\n", "row 6, successes: 'NA' is no number"),
        (CLEAN + "1,inf\n", "row 6, trials: 'inf' is no number"),
        (CLEAN + "1,1e16\n", "row 6, trials: 1e16 is not allowed"),
        (CLEAN + "0.5,4\n", "row 6, successes: 0.5 is no whole number"),
        (CLEAN + "50%,400\n", "row 6, successes: 50% is no whole number"),
        (CLEAN + '1,"2,000"\n', "row 6, trials: 2,000 could have a decimal mark or a thousands mark"),
        (CLEAN + "1,2.000\n", "row 6, trials: 2.000 could have"),
        (CLEAN + "1,2,000\n", "row 6 has 3 cells under 2 headers"),
        (CLEAN + '1,"2\n3,4\n', "quotation marks"),
        (CLEAN + "26,1538\n", "row 6 is the total"),
        (SAVED["a total"] + "e,1,2\n", "row 6 is marked as a total"),
        ("successes,failures,trials\n1,2,4\n", "row 2: 1 successes and 2 failures do not make 4"),
        ("successes,trials,Trials\n1,2,3\n", "trials is used twice"),
        ("clicks,views\n1,2\n", r"\['clicks', 'views'\].*prior.successes="),
        ("1,2\n3,4\n", "Add a header"),
        ("successes,trials\n", "no arm with a success"),
        ("successes,trials\n0,5\n", "no arm with a success"),
        ("", "is empty"),
        ("\0".join(CLEAN), "not UTF-8"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(save, text, message):
    with pytest.raises(InputError, match=message):
        Empirical(save(text))


def test_bad_options_are_refused(save, tmp_path):
    for arguments, message in [
        ((tmp_path / "absent.csv",), "No such file"),
        ((save(CLEAN, "text.xlsx"),), "as a workbook"),
        ((None,), "path=None"),
        ((save(CLEAN), "gamma"), "npmle or beta"),
    ]:
        with pytest.raises(InputError, match=message):
            Empirical(*arguments)


@settings(derandomize=True, database=None)
@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "\xa0,", "'."]), st.integers(0, 3))
def test_a_number_in_any_locale_is_read_rightly_or_refused(digits, marks, places):
    number = digits / 10**places
    cell = f"{number:,.{places}f}".translate(str.maketrans(",.", marks))
    # One point before three digits is a decimal point, unless the number is known to be whole.
    try:
        assert to_number(cell, "here", whole=places == 0) == number
    except InputError:
        assert sum(map(cell.count, ",.")) == 1
        assert cell[-4] in ",."
