"""Each way of saving a file gives the result of the clean file."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tests.helpers import load, mixed, saved
from xaudit import DataError
from xaudit.data.reading.saved_frames import save_frame

CLEAN = mixed(rows=80).assign(income=lambda f: (f.income * 101.3).round(2))
CLEAN["region"] = CLEAN.region.replace({"north": "nörth, far", "east": "Été"})
TEXT = CLEAN.to_csv(index=False)
HEADER, *LINES = TEXT.splitlines()


def written(column, spell, **options):
    return CLEAN.assign(**{column: CLEAN[column].map(spell, na_action="ignore")}).to_csv(
        index=False, **options
    )


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


TEXTS = {
    "semicolons": CLEAN.to_csv(index=False, sep=";"),
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "bars": CLEAN.to_csv(index=False, sep="|"),
    "all quoted": CLEAN.to_csv(index=False, quoting=1),
    "separator line": "sep=;\n" + CLEAN.to_csv(index=False, sep=";"),
    "decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "thousands": written("income", "{:,.2f}".format),
    "european thousands": written("income", european, sep=";"),
    "spaced thousands": written("income", lambda v: f"{v:,.2f}".replace(",", "\xa0")),
    "dollars": written("income", "${:,.2f}".format),
    "euros": written("income", lambda v: f"{european(v)} €", sep=";"),
    "percent": written("age", "{}%".format),
    "units": written("age", "{} years".format),
    "exponents": written("income", "{:.6E}".format),
    "utf-16": TEXT.encode("utf-16"),
    "utf-8 with a mark": TEXT.encode("utf-8-sig"),
    "cp1252": TEXT.encode("cp1252"),
    "windows line ends": TEXT.replace("\n", "\r\n"),
    "old mac line ends": TEXT.replace("\n", "\r"),
    "title": f"Customers, exported today\n\ny\n{TEXT}",
    "empty rows": "\n".join(["", HEADER, "", *LINES[:9], ",,,,,", "  ", *LINES[9:], "", ""]),
    "a line of dashes": "\n".join([HEADER, "------,---,-,,-,", *LINES]),
    "empty columns": "".join(f",{line},,\n" for line in TEXT.splitlines()),
    "comma after the header only": "\n".join([HEADER + ",", *LINES]),
    "comma after the rows only": "\n".join([HEADER, *(line + "," for line in LINES)]),
    "repeated header": "\n".join([HEADER, *LINES[:40], HEADER, *LINES[40:]]),
    "stray spaces": CLEAN.to_csv(index=False, sep=";").replace(";", " ; "),
    "space after commas": CLEAN.to_csv(index=False, sep="\t", quoting=1).replace("\t", ", "),
    "letter case in labels": TEXT.replace("good", "GOOD", 3).replace("south", "South", 2),
    "decomposed accents": TEXT.replace("Été", "E\u0301te\u0301", 2),
    "other spellings of yes": TEXT.replace("yes", "Y", 3).replace("yes", "TRUE", 2),
    "day first": CLEAN.to_csv(index=False, date_format="%d/%m/%Y"),
    "month first": CLEAN.to_csv(index=False, date_format="%m/%d/%y"),
    "dotted dates": CLEAN.to_csv(index=False, date_format="%d.%m.%Y"),
    "month names": CLEAN.to_csv(index=False, date_format="%b %d, %Y"),
    "midnight": CLEAN.to_csv(index=False, date_format="%Y-%m-%dT%H:%M:%SZ"),
    **{
        f"missing as {gap}": CLEAN.to_csv(index=False, na_rep=gap)
        for gap in ("NA", "NULL", "n/a", "#N/A", " ", "?")
    },
}


def assert_clean(content):
    (expected, rows), (summary, found) = load(CLEAN), load(content)
    assert summary.classes == expected.classes
    assert [(f.name, f.kind, f.levels) for f in summary.columns] == [
        (f.name, f.kind, f.levels) for f in expected.columns
    ]
    for name in ("X", "y", "part"):
        assert_array_equal(getattr(found, name), getattr(rows, name))


def test_the_clean_file_is_read_as_pandas_wrote_it():
    summary, rows = load(CLEAN)
    assert [f.kind for f in summary.columns] == [
        "numeric",
        "numeric",
        "categorical",
        "boolean",
        "date",
    ]
    for feature, codes in zip(summary.columns, rows.X.T):
        column = CLEAN[feature.name].astype(str) if feature.kind == "date" else CLEAN[feature.name]
        assert [feature.value(code) for code in codes] == [
            None if pd.isna(v) else v for v in column
        ]


@pytest.mark.parametrize("variant", TEXTS)
def test_text_files(variant):
    assert_clean(TEXTS[variant])


def test_gzip_parquet_and_a_data_frame(tmp_path):
    assert_clean(saved(gzip.compress(TEXTS["tabs"].encode()), tmp_path, "data.tsv.gz"))
    CLEAN.to_parquet(tmp_path / "data.parquet")
    assert_clean(tmp_path / "data.parquet")
    frame = CLEAN.astype({"region": "category", "age": "Int64", "owner": object})
    save_frame(frame.set_axis(np.arange(80)[::-1] + 500), tmp_path / "frame.parquet")
    assert_clean(tmp_path / "frame.parquet")
    assert load(tmp_path / "frame.parquet")[1].label(0) == "579"


def test_a_workbook_with_notes_a_title_and_margins(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "data.xlsx") as book:
        pd.DataFrame({"column": ["y"], "meaning": ["the target"]}).to_excel(
            book, sheet_name="Notes"
        )
        CLEAN.to_excel(book, sheet_name="Rows", index=False, startrow=3, startcol=1)
        book.sheets["Rows"]["A1"] = "Customers"
    assert_clean(path)
    assert load(path)[1].lines[0] == 5
    book = openpyxl.load_workbook(path)
    book.copy_worksheet(book["Rows"])
    book.save(path)
    with pytest.raises(DataError, match="data.sheet"):
        load(path)
    assert load(path, sheet="Rows")[0].rows == 80


def test_rows_left_out_are_listed_by_their_line_in_the_file():
    lines = [*LINES[:3], "", LINES[3].rsplit(",", 1)[0] + ",", *LINES[4:]]
    summary, _ = load("\n".join(["A title", HEADER, *lines]))
    assert summary.rows == 79 and summary.left_out[0].lines == [7]


def test_a_line_break_in_a_cell_counts_as_a_line():
    frame = CLEAN.copy()
    frame.loc[0, "region"], frame.loc[5, "y"] = "two\nlines", None
    assert load(frame)[0].left_out[0].lines == [8]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER + "\n", "no rows"),
        ("\n".join([HEADER, *LINES[:10]]), "10 usable rows"),
        (CLEAN.assign(y="good"), "only the value 'good'"),
        (
            CLEAN.assign(y=["rare"] + ["a", "b"] * 39 + ["a"]),
            "class 'rare' has no row in the test part",
        ),
        (TEXT.replace("age", "income", 1), "2 columns named 'income'"),
        ("\n".join([HEADER, *LINES[:30], LINES[30] + ",x", *LINES[31:]]), "line 32 has 7 fields"),
        ("\n".join([HEADER, *LINES[:30], "1,2", *LINES[31:]]), "line 32 has 2 fields"),
        (CLEAN.assign(age=[1, np.inf] + [*range(78)]), "line 3, column 'age': 'inf' is infinite"),
        (CLEAN[["y"]], "No column is left"),
        (TEXT.replace("south", "so\0uth", 1), r"line \d+ has a NUL"),
        (bytes(range(256)) * 20, "data.csv"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_cannot_be_audited_gets_one_sentence(content, message):
    with pytest.raises(DataError, match=message) as error:
        load(content)
    assert "\n" not in str(error.value)


def test_two_stray_quotes_do_not_swallow_the_rows_between_them():
    lines = [f"{n},{'ab'[n % 2]},{n % 3}" for n in range(60)]
    lines[10], lines[14] = '10,"a,1', '14,a",2'
    with pytest.raises(DataError, match="line 12.*quote"):
        load("\n".join(["x,c,y", *lines]))


@pytest.mark.parametrize("name", ["data.csv.gz", "data.xlsx", "data.parquet"])
def test_a_damaged_file_is_named(tmp_path, name):
    with pytest.raises(DataError, match="Cannot read"):
        load(saved(gzip.compress(TEXT.encode())[:200], tmp_path, name))


def test_a_stray_field_after_a_line_break_in_a_cell_is_named_by_its_line():
    lines = ['1,"two\nlines",0', *(f"{n},a,{n % 2}" for n in range(40)), "1,a,0,x"]
    with pytest.raises(DataError, match="line 44 has 4 fields"):
        load("\n".join(["x,c,y", *lines]))


def test_weekdays_keep_the_calendars_order():
    days = ["Mon", "Tue", "Wed", "Thu", "Fri"]
    assert load(CLEAN.assign(day=days[::-1] * 16))[0].features["day"].levels == days


@pytest.mark.parametrize(
    "address", ["Flat 2, Mill House, High Street,\nLeeds", "a,b,c\nd,e\nf,g,h,i", "a,b,c\r\nd,e"]
)
def test_a_quoted_cell_of_several_lines_is_a_cell_whatever_its_commas(address):
    frame = CLEAN[["age", "region", "owner", "y"]].copy()
    frame.loc[3, "region"] = address
    summary, rows = load(frame)
    assert summary.rows == 80 and summary.columns[1].value(rows.X[3, 1]) == address
