"""Plants texts that name people, and decodes every file of a folder to look for them."""

import base64
import email
import email.policy
import html
import io
import re
import zipfile

import numpy as np
import pandas as pd

ROWS = 500


def people(rows=ROWS, first=0):
    """Return rows in which each id, name, remark and salary is unique, numbered from `first`."""
    generator = np.random.default_rng(first)
    serial = np.arange(first, first + rows)
    salary = generator.permutation(rows) * 37.0 + 20_000.375 + first / 1000
    frame = pd.DataFrame(
        {
            "key": [f"zqid{n:05d}" for n in serial],
            "holder": [f"O'Zq{n:05d} <b>Müller" for n in serial],
            "remark": [
                f"rang about zqremark{n:05d} and was\\was not pleased at all" for n in serial
            ],
            "salary": salary,
            "age": generator.integers(18, 80, rows),
            "region": generator.choice(["north", "south", "east"], rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(serial // 3, "D"),
        }
    )
    signal = (salary.mean() - salary) / salary.std() * 2 + (frame.age - 50) / 25
    return frame.assign(y=np.where(signal + generator.logistic(size=rows) > 0, "bad", "good"))


def decoded(content, name):
    """Return all the text in a file, with that of its attachments, members, arrays and images."""
    if name.endswith(".eml"):
        message = email.message_from_bytes(content, policy=email.policy.default)
        parts = [part for part in message.walk() if not part.is_multipart()]
        texts = [decoded(part.get_payload(decode=True), part.get_filename("")) for part in parts]
        return "\n".join([str(message["Subject"]), *texts])
    if name.endswith(".npy"):
        return " ".join(map(str, np.load(io.BytesIO(content)).ravel().tolist()))
    if name.endswith(".parquet"):
        return pd.read_parquet(io.BytesIO(content)).to_csv()
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return "\n".join(decoded(archive.read(part), part) for part in archive.namelist())
    text = html.unescape(content.decode(errors="replace"))
    return re.sub(
        r"(?:base64,\s*|xaudit-card:)([A-Za-z0-9+/=]+)",
        lambda match: decoded(base64.b64decode(match[1]), "embedded"),
        text,
    )


def found_in(folder, pattern):
    """Return the pattern's first match in each file that has one, with the text around it."""
    matches = {}
    for path in folder.rglob("*"):
        if not path.is_file():
            continue
        text = decoded(path.read_bytes(), path.name)
        if match := re.search(pattern, text, re.IGNORECASE):
            around = text[max(match.start() - 80, 0) : match.end() + 40]
            matches[path.relative_to(folder).as_posix()] = around
    return matches
