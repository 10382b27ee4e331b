"""When mail is due, and how its addresses are read."""

import pytest
from pydantic import ValidationError

from xaudit.analysis.schema.publishing import Email, mailbox

SETTINGS = {"to": ["risk@example.org"], "sender": "audit@example.org", "host": "127.0.0.1"}


@pytest.mark.parametrize(
    ("when", "events", "is_due"),
    [
        (["new", "worse"], ["fail"], False),
        (["new", "worse"], ["warn", "new"], True),
        (["fail"], ["incomplete"], True),
        (["pass"], ["incomplete"], False),
    ],
)
def test_whoever_asks_to_hear_of_trouble_hears_of_an_incomplete_run(when, events, is_due):
    assert Email(**SETTINGS, when=when).is_due(events) == is_due


def test_an_address_keeps_its_name_and_gets_a_domain_in_ascii():
    address = mailbox("Müller, Jörg <risk@bücher.example>")
    assert address.display_name == "Müller, Jörg"
    assert address.addr_spec == "risk@xn--bcher-kva.example"


def test_a_login_without_encryption_is_refused():
    with pytest.raises(ValidationError, match="a login needs security"):
        Email(**SETTINGS, user="audit", security="none")
