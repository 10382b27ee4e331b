"""Writes one table in every supported format, each as the programs of that format write it."""

import sqlite3
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from xaudit.data.reading import sql
from xaudit.data.reading.saved_frames import save_frame
from xaudit.data.settings import Sql

# The table has these columns with a special form, if it has them at all.
PERCENT, DATE, FLAG, LABELLED, MONEY, CODE = "used", "opened", "owner", "region", "income", "branch"


def _with_percent_signs(frame):
    return frame.assign(**{PERCENT: (frame[PERCENT] * 100).round(1).map("{:g}%".format)})


def _csv(frame, path):
    frame.to_csv(path := path.with_suffix(".csv"), index=False)
    return path


def _german_csv(frame, path):
    frame = _with_percent_signs(frame)
    frame[PERCENT] = frame[PERCENT].str.replace(".", ",")
    frame[FLAG] = frame[FLAG].map({True: "WAHR", False: "FALSCH"})
    path = path.with_suffix(".csv")
    frame.to_csv(path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y", encoding="cp1252")
    return path


def _american_tsv(frame, path):
    frame = _with_percent_signs(frame)
    frame[MONEY] = frame[MONEY].map("${:,.2f}".format, na_action="ignore")
    frame[FLAG] = frame[FLAG].map({True: "Y", False: "N"})
    path = path.with_suffix(".tsv.gz")
    frame.to_csv(path, index=False, sep="\t", date_format="%m/%d/%y", na_rep="NULL")
    return path


def _parquet(frame, path):
    money = frame[MONEY].map(lambda value: None if pd.isna(value) else Decimal(f"{value:.4f}"))
    frame.assign(**{MONEY: money}).to_parquet(path := path.with_suffix(".parquet"), index=False)
    return path


def _partitions(frame, path):
    frame.to_parquet(path, partition_cols=[CODE], index=False)
    return path


def _workbook(frame, path):
    frame.to_excel(path := path.with_suffix(".xlsx"), index=False)
    book = openpyxl.load_workbook(path)
    for (cell,) in book.active.iter_rows(2, None, *[frame.columns.get_loc(PERCENT) + 1] * 2):
        cell.number_format = "0.0%"
    book.active.cell(7, frame.shape[1] + 2, "ask about this one")
    book.save(path)
    return path


def _statistical(suffix, write, labelled=False, **options):
    def writer(frame, path):
        frame = frame.assign(**{FLAG: frame[FLAG].astype(float), DATE: frame[DATE].dt.date})
        labels = {}
        if labelled:
            codes, names = pd.factorize(frame[LABELLED])
            frame[LABELLED] = pd.Series(codes + 1.0, frame.index).where(codes >= 0)
            labels["variable_value_labels"] = {LABELLED: dict(enumerate(names, 1))}
        write(frame, path := path.with_suffix(suffix), **labels, **options)
        return path

    return writer


def _frame(frame, path):
    save_frame(frame, path := path.with_suffix(".parquet"))
    return path


def _polars(frame, path):
    return _frame(pl.from_pandas(frame), path)


def _query(frame, path):
    database = sqlite3.connect(path.with_suffix(".db"))
    frame.to_sql("loans", database, index=False)
    database.close()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOANS", f"sqlite:///{path.with_suffix('.db')}")
        query = Sql(url_env="LOANS", query="select * from loans")
        sql.save(query, path := path.with_suffix(".parquet"))
    return path


WRITERS = {
    "csv": _csv,
    "german csv": _german_csv,
    "american tsv": _american_tsv,
    "parquet": _parquet,
    "partitions": _partitions,
    "workbook": _workbook,
    "sav": _statistical(".sav", pyreadstat.write_sav, labelled=True),
    "zsav": _statistical(".zsav", pyreadstat.write_sav, compress=True),
    "por": _statistical(".por", pyreadstat.write_por),
    "dta": _statistical(".dta", pyreadstat.write_dta, labelled=True),
    "xpt": _statistical(".xpt", pyreadstat.write_xport),
    "pandas": _frame,
    "polars": _polars,
    "sql": _query,
}
