import shutil

import pytest

from tests.helpers import cli, read_json
from tests.runs.signing.keys import needs_ssh, new_key

pytestmark = needs_ssh


def sign(run, key, *more):
    return cli("sign", run, "--key", key, "--role", "../Model risk", "--decision", "approve", *more)


@pytest.fixture
def signed(small_run, tmp_path):
    run = shutil.copytree(small_run.folder, tmp_path / "runs/run")
    new_key(tmp_path / "reviewer")
    assert (
        sign(
            run, tmp_path / "reviewer", "--condition", "Refit in June", "--expires", "2999-01-31"
        ).exit_code
        == 0
    )
    return run


def test_only_the_allowed_signers_file_makes_a_signer_trusted(signed, tmp_path):
    plain = cli("verify", signed)
    assert plain.exit_code == 0 and "not checked" in plain.stdout and "trusted" not in plain.stdout
    trusted = cli("verify", signed, "--allowed-signers", tmp_path / "reviewer.allowed")
    assert trusted.exit_code == 0
    assert (
        "reviewer@example.org, a trusted signer; valid until 2999-01-31; condition: 'Refit in June'"
        in trusted.stdout
    )
    other = cli("verify", signed, "--allowed-signers", new_key(tmp_path / "other"))
    assert other.exit_code == 1 and "not an allowed signer" in other.stdout


def test_changing_one_byte_of_any_file_or_removing_one_is_named(signed):
    files = [path for path in signed.parent.rglob("*") if path.is_file()]
    assert len(files) == len(read_json(signed / "manifest.json")["hashes"]) + 3
    for path in files:
        content = path.read_bytes()
        for at in (0, len(content) // 2, len(content) - 1, None):
            if at is None:
                path.unlink()
            else:
                path.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
            result = cli("verify", signed)
            assert result.exit_code == 1 and path.name in result.stdout, (path, at)
        path.write_bytes(content)
    assert cli("verify", signed).exit_code == 0
    (signed / "extra.html").touch()
    assert "extra.html: not part of the run" in cli("verify", signed).stdout


def test_a_removed_signoff_fails_where_one_is_expected(signed, tmp_path):
    shutil.rmtree(tmp_path / "runs/run.signoffs")
    assert cli("verify", signed, "--allowed-signers", tmp_path / "reviewer.allowed").exit_code == 1


def test_an_altered_run_a_bad_key_and_a_past_expiry_are_not_signed(signed, tmp_path):
    assert sign(signed, tmp_path / "nothing").exit_code == 2
    assert sign(signed, tmp_path / "reviewer", "--expires", "2001-01-01").exit_code == 2
    (signed / "m.html").write_text("all is well")
    assert sign(signed, tmp_path / "reviewer").exit_code == 1
    assert len(list(tmp_path.glob("runs/run.signoffs/*.json"))) == 1
