"""What goes to a worker."""

import pickle

import numpy as np
import pyarrow as pa

from xaudit.data.reading.table import ArrowRows


def test_a_batch_travels_without_the_rest_of_its_file():
    rows = pa.table({"x": np.arange(100_000)}).slice(500, 100)
    sent = pickle.dumps(ArrowRows(rows, "a.parquet", 500))
    back = pickle.loads(sent)
    assert len(sent) < 2 * rows.nbytes and back.rows == rows and back.lines[0] == 501
