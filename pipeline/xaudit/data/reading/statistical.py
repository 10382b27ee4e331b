"""Reads the files of SAS, SPSS and Stata, with their dates, value labels and missing values.

These programs store a date as a number, and only the column's display format says that it is one.
They also store a codebook: a label for each code, and which values stand for "missing". The reading
itself is done by pyreadstat, an optional extra, whose `metadata` object describes the columns.
"""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from xaudit.core.errors import DataError
from xaudit.data.reading import headers
from xaudit.data.reading.arrow_values import is_text
from xaudit.data.reading.cells import cell_text
from xaudit.data.reading.table import CODEBOOK_KEY
from xaudit.data.records import Codebook
from xaudit.data.settings import Data


class _FileType(NamedTuple):
    program: str  # the program that writes such files
    reader: str  # the name of pyreadstat's function for them


_FILE_TYPES = {
    ".sas7bdat": _FileType("SAS", "read_sas7bdat"),
    ".xpt": _FileType("SAS", "read_xport"),
    ".sav": _FileType("SPSS", "read_sav"),
    ".zsav": _FileType("SPSS", "read_sav"),
    ".por": _FileType("SPSS", "read_por"),
    ".dta": _FileType("Stata", "read_dta"),
}
SUFFIXES = tuple(_FILE_TYPES)
_EPOCHS = {"SAS": "1960-01-01", "SPSS": "1582-10-14", "Stata": "1960-01-01"}
# The display formats that make a number a date, each with the NumPy unit that the number counts.
# pyreadstat converts only the commonest ones, and leaves months and quarters as plain numbers.
_DATE_FORMATS = {
    "SAS": {
        r"(DATETIME|DATEAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|[EB]8601D[TNXZ]|IS8601D[TNZ]"
        r"|MDYAMPM|NLDATM[A-Z]*|EURDFDT)[\d.]*": "s",
        r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|[EB]8601DA|IS8601DA"
        r"|WEEKDAT[EX]|WORDDAT[EX]|JULIAN|YEAR|NLDATE[A-Z]*|EURDF(DD|DE|MY|WDX|WKX))[\d.]*": "D",
    },
    "SPSS": {r"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[\d.]*": "s"},
    "Stata": {
        r"%-?T?D.*": "D",
        r"%-?TC.*": "ms",
        r"%-?TW.*": "Stata week",  # NumPy has no such unit, since Stata's restart every year.
        r"%-?TM.*": "M",
        r"%-?TQ.*": "3M",
        r"%-?TH.*": "6M",
    },
}
# The display formats that make a number a count of seconds.
_DURATION_FORMATS = re.compile(r"([DM]?TIME|TIMEAMPM|HHMM|MMSS|TOD|[EB]8601TM|IS8601TM)[\d.]*")
_STATA_WEEKS_A_YEAR = 52
_NEARLY_INFINITE = 1e300  # It stands for SPSS's LOWEST and HIGHEST, since JSON has no infinity.


def read_names(path: Path, options: Data) -> list[str]:
    """Return the names of the file's columns, without reading its rows."""
    _, metadata = _open(path, options, metadataonly=True)
    return headers.checked_names(metadata.column_names, path.name)


def read(path: Path, options: Data) -> pa.Table:
    """Return the file's rows. Each field's metadata holds its column's codebook."""
    program = _FILE_TYPES[path.suffix.lower()].program
    frame, metadata = _open(path, options, disable_datetime_conversion=True)
    fields = []
    columns = []
    for name in metadata.column_names:
        codebook = _codebook(name, metadata)
        column = _with_nulls_for_missing(pa.array(frame[name], from_pandas=True), codebook)
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            display_format = (metadata.original_variable_types.get(name) or "").upper()
            column = _as_displayed(column, program, display_format)
        if column.type == pa.float64() and metadata.readstat_variable_types[name] == "float":
            # The file holds float32. As a float64, its 0.1 would be written as 0.10000000149.
            column = column.cast(pa.float32())
        field_metadata = {CODEBOOK_KEY: codebook.model_dump_json()}
        fields.append(pa.field(name, column.type, metadata=field_metadata))
        columns.append(column)
    return pa.table(columns, pa.schema(fields))


def catalog_of(path: Path) -> Path | None:
    """Return the catalog beside a SAS data set that holds its value labels, or None."""
    if path.suffix.lower() != ".sas7bdat":
        return None
    for candidate in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
        if candidate.is_file():
            return candidate
    return None


def _open(path: Path, options: Data, **keywords: Any) -> tuple[Any, Any]:
    """Return pyreadstat's data frame and metadata for the file. `keywords` go to its reader."""
    program, reader = _FILE_TYPES[path.suffix.lower()]
    try:
        import pyreadstat  # It is an optional extra.
    except ImportError:
        raise DataError(
            f"{path.name} is a {program} file. Install xaudit with its readstat extra, or export "
            "the rows as CSV or Parquet."
        ) from None
    if reader == "read_sav":
        keywords["user_missing"] = True  # Only then does it say which values stand for missing.
    if options.encoding and reader != "read_por":  # That reader takes no encoding.
        # pyreadstat takes iconv's names, which have a hyphen that Python's lack.
        keywords["encoding"] = options.encoding.replace("iso8859", "iso-8859")
    try:
        frame, metadata = getattr(pyreadstat, reader)(str(path), **keywords)
        if catalog := catalog_of(path):
            _, catalog_metadata = pyreadstat.read_sas7bcat(str(catalog))
            labels_by_format = catalog_metadata.value_labels
            for name, display_format in metadata.variable_to_label.items():
                metadata.variable_value_labels[name] = labels_by_format.get(display_format, {})
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OSError) as error:
        raise DataError(
            f"Cannot read {path.name} as a {program} file: {error}. If its text is at fault, set "
            "data.encoding."
        ) from None
    return frame, metadata


def _codebook(name: str, metadata: Any) -> Codebook:
    """Return the value labels and the missing values that the file declares for a column."""
    labels = metadata.variable_value_labels.get(name, {})
    missing_texts = []
    missing_ranges = []
    for declared in metadata.missing_ranges.get(name, []):
        if isinstance(declared["lo"], str):
            missing_texts.append(declared["lo"])
        else:
            low = max(declared["lo"], -_NEARLY_INFINITE)
            high = min(declared["hi"], _NEARLY_INFINITE)
            missing_ranges.append((low, high))
    return Codebook(
        labels={cell_text(code): label.strip() for code, label in labels.items() if label.strip()},
        missing_texts=missing_texts,
        missing_ranges=missing_ranges,
    )


def _with_nulls_for_missing(column: pa.Array, codebook: Codebook) -> pa.Array:
    """Return the column with nulls for empty texts, and for what the file declares missing."""
    if pa.types.is_null(column.type):
        return column
    values = column.to_numpy(zero_copy_only=False)
    if is_text(column.type):
        is_missing = np.isin(values, ["", *codebook.missing_texts])
    else:
        is_missing = codebook.declares_missing(values)
    return pc.if_else(is_missing, None, column)


def _as_displayed(column: pa.Array, program: str, display_format: str) -> pa.Array:
    """Return numbers as dates or durations if their display format says so, and else unchanged."""
    numbers = column.to_numpy(zero_copy_only=False).astype(float)
    is_missing = np.isnan(numbers)
    counts = np.round(np.where(is_missing, 0, numbers)).astype(np.int64)
    if _DURATION_FORMATS.fullmatch(display_format):
        return pa.array(counts, pa.duration("s"), mask=is_missing)
    for pattern, unit in _DATE_FORMATS[program].items():
        if re.fullmatch(pattern, display_format):
            return pa.array(_timestamps(counts, _EPOCHS[program], unit), mask=is_missing)
    return column


def _timestamps(counts: np.ndarray, epoch: str, unit: str) -> np.ndarray:
    """Return the moments that lie `counts` steps of `unit` after `epoch`."""
    if unit == "Stata week":
        years, weeks = np.divmod(counts, _STATA_WEEKS_A_YEAR)
        return _timestamps(years, epoch, "Y") + weeks.astype("timedelta64[W]")
    steps = counts.astype(f"timedelta64[{unit}]")
    base_unit, _ = np.datetime_data(steps.dtype)  # For quarters, which are "3M", this is "M".
    start = np.datetime64(epoch).astype(f"datetime64[{base_unit}]")
    return (start + steps).astype("datetime64[us]")
