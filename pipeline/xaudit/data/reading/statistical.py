"""Files of SAS, SPSS and Stata, with their dates, value labels and user-defined missing values."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from xaudit.core.errors import DataError
from xaudit.data.reading import table
from xaudit.data.reading.workbooks import cell_text
from xaudit.data.records import Codebook
from xaudit.data.settings import Data

# By suffix: the program that writes it, and pyreadstat's function for it.
_READERS = {
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".dta": ("Stata", "read_dta"),
}
SUFFIXES = tuple(_READERS)
_EPOCHS = {"SAS": "1960-01-01", "SPSS": "1582-10-14", "Stata": "1960-01-01"}
# The display formats that make a number a date, with the NumPy unit that the number counts.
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
        r"%-?TW.*": "week",
        r"%-?TM.*": "M",
        r"%-?TQ.*": "3M",
        r"%-?TH.*": "6M",
    },
}
_TIME_FORMATS = re.compile(r"([DM]?TIME|TIMEAMPM|HHMM|MMSS|TOD|[EB]8601TM|IS8601TM)[\d.]*")
_STATA_WEEKS_A_YEAR = 52


def read_names(path: Path, options: Data) -> list[str]:
    """Return the names of the file's variables, without reading its rows."""
    _, metadata = _open(path, options, metadataonly=True)
    return table.check_names(metadata.column_names, path.name)


def read(path: Path, options: Data) -> pa.Table:
    """Return the file's rows. A field's metadata holds its codebook, if it has one."""
    program, _ = _READERS[path.suffix.lower()]
    frame, metadata = _open(path, options, disable_datetime_conversion=True)
    fields = []
    columns = []
    for name in metadata.column_names:
        codebook = _codebook(name, metadata)
        column = _without_missing(pa.array(frame[name], from_pandas=True), codebook)
        display_format = (metadata.original_variable_types.get(name) or "").upper()
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            column = _as_displayed(column, program, display_format)
        if column.type == pa.float64() and metadata.readstat_variable_types[name] == "float":
            column = column.cast(pa.float32())  # Otherwise 0.1 would be 0.10000000149.
        notes = {table.CODEBOOK: codebook.model_dump_json()}
        fields.append(pa.field(name, column.type, metadata=notes))
        columns.append(column)
    return pa.table(columns, pa.schema(fields))


def catalog_of(path: Path) -> Path | None:
    """Return the catalog beside a SAS data set that holds its value labels, if there is one."""
    if path.suffix.lower() != ".sas7bdat":
        return None
    candidates = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    return next(filter(Path.is_file, candidates), None)


def _open(path: Path, options: Data, **keywords: Any) -> tuple[Any, Any]:
    """Return pyreadstat's data frame and metadata for the file."""
    program, reader = _READERS[path.suffix.lower()]
    try:
        import pyreadstat
    except ImportError:
        raise DataError(
            f"{path.name} is a {program} file. Install xaudit with its readstat extra, or export "
            "the rows as CSV or Parquet."
        ) from None
    if reader == "read_sav":
        keywords["user_missing"] = True  # Only then does it say which values those are.
    if options.encoding and reader != "read_por":
        keywords["encoding"] = options.encoding.replace("iso8859", "iso-8859")
    try:
        frame, metadata = getattr(pyreadstat, reader)(str(path), **keywords)
        if catalog := catalog_of(path):
            formats = pyreadstat.read_sas7bcat(str(catalog))[1].value_labels
            for name, display_format in metadata.variable_to_label.items():
                metadata.variable_value_labels[name] = formats.get(display_format, {})
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OSError) as error:
        raise DataError(
            f"Cannot read {path.name} as a {program} file: {error}. If its text is at fault, set "
            "data.encoding."
        ) from None
    return frame, metadata


def _codebook(name: str, metadata: Any) -> Codebook:
    labels = metadata.variable_value_labels.get(name, {})
    texts = []
    ranges = []
    for ends in metadata.missing_ranges.get(name, []):
        if isinstance(ends["lo"], str):
            texts.append(ends["lo"])
        else:  # LOWEST and HIGHEST are infinite, which JSON cannot hold.
            ranges.append((max(ends["lo"], -1e300), min(ends["hi"], 1e300)))
    return Codebook(
        labels={cell_text(code): label.strip() for code, label in labels.items() if label.strip()},
        missing_texts=texts,
        missing_ranges=ranges,
    )


def _without_missing(column: pa.Array, codebook: Codebook) -> pa.Array:
    """Return the column with nulls for the values that the file declares to be missing."""
    if pa.types.is_null(column.type):
        return column
    values = column.to_numpy(zero_copy_only=False)
    if table.is_text(column.type):
        is_missing = np.isin(values, ["", *codebook.missing_texts])
    else:
        is_missing = codebook.declares_missing(values)
    return pc.if_else(is_missing, None, column)


def _as_displayed(column: pa.Array, program: str, display_format: str) -> pa.Array:
    """Return numbers as dates or durations, where their display format says that they are."""
    counts = column.to_numpy(zero_copy_only=False).astype(float)
    is_gap = np.isnan(counts)
    counts = np.round(np.where(is_gap, 0, counts)).astype(np.int64)
    if _TIME_FORMATS.fullmatch(display_format):
        return pa.array(counts, pa.duration("s"), mask=is_gap)
    for pattern, unit in _DATE_FORMATS[program].items():
        if re.fullmatch(pattern, display_format):
            return pa.array(_moments(counts, _EPOCHS[program], unit), mask=is_gap)
    return column


def _moments(counts: np.ndarray, epoch: str, unit: str) -> np.ndarray:
    if unit == "week":
        years, weeks = np.divmod(counts, _STATA_WEEKS_A_YEAR)
        return _moments(years, epoch, "Y") + weeks.astype("timedelta64[W]")
    start = np.datetime64(epoch).astype(f"datetime64[{unit.lstrip('36')}]")
    return (start + counts.astype(f"timedelta64[{unit}]")).astype("datetime64[us]")
