"""Counts files as people save them."""

import gzip

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.checks import InputError
from pipeline.priors import Empirical
from pipeline.priors.fitting.counts_file import Columns, read_counts
from pipeline.tables import read_sheet, to_number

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
    "a code fence": f"```csv\n{CLEAN}```\n",
    "an untried arm": CLEAN + "0,0\n",
    "R's row numbers": '"successes"\t"trials"\t"n"\n'
    '"1"\t12\t1500\t"a"\n"2"\t0\t20\t"b"\n"3"\t7\t9\t""\n4\t7\t9\tNA',
    "R's row names, and spaces": '"successes" "trials"\n"a b" 12 1500\n"c" 0 20\n"d" 7 9\n"e" 7 9\n',
    "notes with no header": "successes,trials\n12,1500,a\n0,20,b\n7,9,c\n7,9,d\n",
    "a note of two lines": 'successes,trials,n\n12,1500,"red, big\nsize 2, new, good"\n0,20,5"\n7,9\n7,9\n',
    "a list in a note of two lines": "n,successes,trials\n"
    '"8, 10, 12\nnew",12,1500\n"6,7,8,9\nold",0,20\nc,7,9\nd,7,9',
    "an untried arm with a blank": CLEAN + ",0\n--,0\n",
    "statistics below a total": "arm,successes,trials\na,12,1500\nb,0,20\nc,7,9\nMax,7,9\nTotal,26,1538\n"
    "Mean,6.5,384.5\nMax,12,1500\n",
    "a mean above": "arm,successes,trials\nAverage:,7,385\nTotal,26,1538\na,12,1500\nb,0,20\nc,7,9\nd,7,9\n",
    "thousands beside a rate": 'successes,trials,rate\n12,"1,500",0.8%\n0,20\n7,9\n7,9\n',
    "thousands beside plain counts": "successes;trials\n12;1.500\n0;20\n7;9\n7;9\n",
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
    counts = read_counts(save(CLEAN), Columns()).counts
    assert [column.tolist() for column in counts] == [[7, 0, 12], [9, 20, 1500], [2, 1, 1]]


@pytest.mark.parametrize("form", SAVED)
def test_another_form_gives_the_same_prior(save, form):
    assert same(Empirical(save(SAVED[form], "other.txt")), Empirical(save(CLEAN)))


def test_names_in_a_windows_encoding_do_no_harm(save):
    text = SAVED["extra columns"]
    assert same(Empirical(save(text, "other.csv", "cp1252")), Empirical(save(CLEAN)))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_wide_encodings_give_the_same_prior(save, encoding):
    text = SAVED["tabs"].replace("\n", "\r\n")
    assert same(Empirical(save(text, "other.csv", encoding)), Empirical(save(CLEAN)))


def test_gzip_gives_the_same_prior_and_is_refused_if_cut_short(save, tmp_path):
    packed = tmp_path / "arms[1].csv.gz"
    packed.write_bytes(gzip.compress(CLEAN.encode()))
    assert same(Empirical(packed), Empirical(save(CLEAN)))
    packed.write_bytes(packed.read_bytes()[:-9])
    with pytest.raises(InputError, match="Cannot read"):
        Empirical(packed)


@pytest.mark.parametrize(
    ("rows", "thousands", "trials"),
    [
        ("1;1,234\n1;1,250,000", None, [1234, 1250000]),
        ("1;1.234\n1;1.250,00", None, [1234, 1250]),
        ("1.000;20.000\n0.000;30.000", None, [20, 30]),
        ("1;2,000", "comma", [2000]),
        ("1;2,000", "point", [2]),
        ("1;2.000", "point", [2000]),
    ],
)
def test_the_file_or_a_setting_settles_the_thousands_mark(save, rows, thousands, trials):
    assert (
        read_counts(save(f"successes;trials\n{rows}"), Columns(), thousands).counts.trials.tolist() == trials
    )


@pytest.mark.parametrize("total", ["", "Total,,5\n", "Total,38,5\n"])
def test_a_frequency_table_is_its_arms_written_out(save, total):
    table = save(f"successes,trials,n\n12,1500,1\n7,9,1\n0,20,1\n3,5,0\n7,9,1\n0,0,1\n{total}", "table.csv")
    assert same(Empirical(table, count="n"), Empirical(save(CLEAN)))


@pytest.mark.parametrize("scale", [1, 10**8])
def test_geisslers_families_give_the_known_beta_law_at_any_scale(save, scale):
    families = [3, 24, 104, 286, 670, 1033, 1343, 1112, 829, 478, 181, 45, 7]
    rows = "".join(f"{boys},12,{count * scale}\n" for boys, count in enumerate(families))
    prior = Empirical(save(f"successes,trials,count\n{rows}"), "beta", count="count")
    assert prior.provenance()["arms"] == 6115 * scale
    assert (prior.law.a, prior.law.b) == pytest.approx((34.10, 31.58), abs=0.01)


def test_a_label_depends_on_the_counts_alone(save):
    assert Empirical(save(CLEAN)).label == "empirical(fit=npmle, data=[4 arms #60fb0a8098e6])"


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
    assert [number for number, _ in read_sheet(tmp_path / "arms.XLSX").rows] == [1, 3, 4, 5, 6, 7]
    prior = Empirical(tmp_path / "arms.XLSX", successes="clicks", trials="page_views")
    assert same(prior, Empirical(save(CLEAN)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title\n\nsuccesses,trials\n1,2\n\n5,3\n", "row 6 has 5 successes in 3 trials"),
        (CLEAN + "-1,3\n", "row 6, successes: -1 is not allowed"),
        (CLEAN + "1,\n", "row 6, trials is empty"),
        (CLEAN + ",4\n", "row 6, successes is empty. Fill it in, or .* prior.blank=0"),
        (CLEAN.replace("trials", "trials,n") + ",,Source: us\n", "row 6 has no counts: .*Source"),
        (CLEAN + "(1),4\n", r"\(1\) is not allowed"),
        (CLEAN + "--,4\n", "row 6, successes is only '--'"),
        ("arm,successes,trials\na,1,9\nb,2,30\nMean,1.5,19.5\n", "row 4 is named like a statistic"),
        (SAVED["a total"] + "Keskiarvo,7,385\n", "row 7 is below the total, and is the mean"),
        ('n, successes, trials\n"Big, 1, 10\nb 5", 3, 30\n', "row 2, as CSV: a quotation mark"),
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
        (SAVED["a total"].replace("26,", "27,"), "row 6 is marked as a total"),
        ("successes,failures,trials\n1,2,4\n", "row 2: 1 successes and 2 failures do not make 4"),
        ("successes,trials,Trials\n1,2,3\n", "trials is used twice"),
        ("clicks,views\n1,2\n", r"\['clicks', 'views'\].*prior.successes="),
        ("1,2\n3,4\n", "Add a header"),
        ("successes,trials\n", "no arm with a success"),
        ("successes,trials\n0,5\n", "no arm with a success"),
        ("", "is empty"),
        ("PK\3\4\0\0\1", "is not text"),
        ('n,successes,trials\n"Big,1,10\nb,2,20\nc 5",3,30\nd,4,45\n', "row 2, as CSV: a quotation mark"),
        ('successes\ttrials\tn\n4\t9\ta\n1\t10\t"Big\n3\t30\t5"\n', "row 3, as CSV: a quotation mark"),
        ("successes\ttrials\tn\n4\t30\t100\ta\n9\t45\t120\tb\n", "the header has 3 cells"),
        ("successes,trials\n1,2,500\n3,4,700\n", "the header has 2 cells"),
        ('successes,trials\n1,"2,345"\n3,40\n', "prior.thousands=comma"),
        ("successes;trials;a;b\n1;2,345;0.5;0,5\n", "2,345 could have"),
        ("successes;trials;rate\n1;2,345;0,5\n", "2,345 is no whole number"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(save, text, message):
    with pytest.raises(InputError, match=message):
        Empirical(save(text))


def test_bad_options_are_refused(save, tmp_path):
    for arguments, message in [
        ((tmp_path / "absent.csv",), "No such file"),
        ((save(CLEAN, "text.xlsx"),), "as a workbook"),
        ((save(CLEAN, "arms.zip"),), "Unpack"),
        ((None,), "path=None"),
        ((save(CLEAN), "gamma"), "npmle or beta"),
    ]:
        with pytest.raises(InputError, match=message):
            Empirical(*arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count": "size"}, "no column headed size"),
        ({"count": "n"}, r"limit is 1e\+12"),
        ({"blank": 1}, "blank=1"),
        ({"by": "ad"}, "no column headed ad.*prior.by"),
        ({"by": "trials"}, "trials is used twice"),
        ({"by": "n", "count": "n"}, "Give only one"),
        ({"sheet": "March"}, "needs an .xlsx workbook"),
        ({"thousands": "dot"}, "comma or point"),
        ({"total_rows": [9]}, "total_rows has 9"),
        ({"arm_rows": 1.5}, "arm_rows has 1.5"),
        ({"total_rows": 2, "arm_rows": [2]}, "in both"),
    ],
)
def test_bad_settings_are_refused(save, options, message):
    with pytest.raises(InputError, match=message):
        Empirical(save("successes,trials,n\n1,2,1e13\n"), **options)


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
