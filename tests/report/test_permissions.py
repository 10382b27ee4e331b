"""Who may open what a command writes."""

import os
import stat
import struct
from contextlib import contextmanager

import numpy as np
import pytest

from xaudit.core.store import run_folder
from xaudit.core.store.cache import Cache

FILES = {"index.html": b"page", "models/rows.npz": b"rows"}
TEAM = 54321  # The id of a group that need not exist.


@contextmanager
def umask(bits):
    """Set the process's umask for a while."""
    before = os.umask(bits)
    try:
        yield
    finally:
        os.umask(before)


def modes(folder):
    """Return the distinct permission bits of a folder and of all that it holds."""
    return {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.rglob("*"))}


@pytest.mark.parametrize(
    ("bits", "expected"), [(0o022, {0o750, 0o640}), (0, {0o770, 0o660}), (0o077, {0o700, 0o600})]
)
def test_the_umask_decides_for_the_group_and_others_get_nothing(tmp_path, bits, expected):
    with umask(bits):
        run_folder.write(tmp_path / "run", FILES)
        Cache(tmp_path / "cache").put("key", {"rows": np.arange(3)})
    assert modes(tmp_path / "run") == modes(tmp_path / "cache") == expected


def test_a_run_is_closed_while_it_is_written(tmp_path, monkeypatch):
    modes_at_each_file = []

    def note_modes(descriptor):
        modes_at_each_file.extend(map(modes, tmp_path.iterdir()))

    monkeypatch.setattr(os, "fsync", note_modes)
    with umask(0):
        run_folder.write(tmp_path / "run", FILES)
    assert modes_at_each_file == [{0o770, 0o660}] * 2


def test_the_default_cache_is_the_users_alone(tmp_path, monkeypatch):
    monkeypatch.delenv("XAUDIT_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with umask(0):
        Cache.at(None).put("key", {"rows": np.arange(3)})
    assert stat.S_IMODE((tmp_path / "xaudit").stat().st_mode) == 0o700


def test_an_empty_folder_that_was_closed_to_the_group_stays_so(tmp_path):
    (tmp_path / "run").mkdir(0o700)
    with umask(0o002):
        run_folder.write(tmp_path / "run", FILES)
    assert stat.S_IMODE((tmp_path / "run").stat().st_mode) == 0o700


@pytest.mark.parametrize("out", ["team", "team/run"])
def test_a_teams_folder_passes_its_group_on(tmp_path, out):
    team = tmp_path / "team"
    team.mkdir()
    others = sorted(set(os.getgroups()) - {os.getegid()})
    if os.geteuid() != 0 and not others:
        pytest.skip("needs a second group")
    group = others[0] if others else TEAM
    os.chown(team, -1, group)
    team.chmod(0o2775)
    with umask(0o002):
        run = run_folder.write(tmp_path / out, FILES)
    assert {path.stat().st_gid for path in (run, *run.rglob("*"))} == {group}
    assert {mode & 0o777 for mode in modes(run)} == {0o770, 0o660}


def acl_entry(tag, rights, group_id=2**32 - 1):
    """Return an entry of a POSIX ACL as Linux stores it. The default id stands for none."""
    return struct.pack("<HHI", tag, rights, group_id)


@pytest.mark.parametrize("out", ["team", "team/run"])
def test_a_default_acl_lets_its_group_in_whatever_the_umask(tmp_path, out):
    team = tmp_path / "team"
    team.mkdir()
    version = struct.pack("<I", 2)
    owner = acl_entry(tag=1, rights=0o7)
    group = acl_entry(tag=4, rights=0)
    named_group = acl_entry(tag=8, rights=0o5, group_id=TEAM)
    mask = acl_entry(tag=16, rights=0o5)
    others = acl_entry(tag=32, rights=0o5)
    acl = version + owner + group + named_group + mask + others
    try:
        for kind in ("default", "access"):
            os.setxattr(team, f"system.posix_acl_{kind}", acl)
    except (OSError, AttributeError):
        pytest.skip("needs POSIX ACLs")
    with umask(0o077):
        run = run_folder.write(tmp_path / out, FILES)
    assert modes(run) == {0o750, 0o640}
    assert named_group in os.getxattr(run / "models/rows.npz", "system.posix_acl_access")
