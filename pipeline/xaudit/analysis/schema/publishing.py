"""The config's keys for how a result is presented, and for how it is sent.

The fields' descriptions become docs/config.md.
"""

from collections.abc import Iterable
from email import headerregistry, utils
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from xaudit.analysis.schema.findings import Verdict
from xaudit.core.config.fields import AnyCase, Column, ConfigSection, File, Folder, Label, Many

# The subtype of the MIME type `image`, by the suffix of the logo's file.
LOGO_TYPES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".svg": "svg+xml"}
MAX_LOGO_BYTES = 500_000  # The logo is embedded in every report, and reports are mailed.


def mailbox(text: str) -> headerregistry.Address:
    """Return the address that is written as `user@domain` or `Any name <user@domain>`.

    A domain with letters beyond ASCII is converted to the ASCII form that servers use (IDNA).
    """
    display_name, _, address = text.rpartition("<")
    user, _, domain = address.removesuffix(">").rpartition("@")
    # The two versions of IDNA convert these letters differently, so mail might reach a stranger.
    if set(domain) & set("ßς"):
        raise ValueError("write this domain in its xn-- form.")
    ascii_domain = domain.encode("idna").decode()
    return headerregistry.Address(utils.unquote(display_name.strip()), user, ascii_domain)


def _check_address(text: str) -> str:
    """Return the text as it is, or raise a ValueError if it is no usable address."""
    mailbox(text)
    return text


Address = Annotated[
    str,
    Field(pattern=r"^([^<>\r\n]*<)?[^@\s<>,]+@[^@\s<>,]+>?$"),
    AfterValidator(_check_address),
]


class About(ConfigSection):
    """`about`: facts about the model that only its owner knows, for page one of the report."""

    version: str = Field("", description="The model's version.")
    owner: str = Field("", description="Who answers for the model.")
    purpose: str = Field("", description="What it is used for.")
    limits: str = Field("", description="What it must not be used for.")
    tier: int | None = Field(None, ge=1, le=9, description="Its tier of risk. 1 matters most.")
    tier_reasons: str = Field("", description="Why it has that tier.")
    developer: str = Field("", description="Who built it.")
    validator: str = Field("", description="Who validates it.")

    def facts(self) -> list[tuple[str, str]]:
        """Return a heading and a text for each key that is given."""
        return [(key.replace("_", " ").capitalize(), str(text)) for key, text in self if text]


class Report(ConfigSection):
    """`report`: how the reports look, and what they hide."""

    title: str | None = Field(None, description="In place of `name`.")
    logo: File | None = Field(None, description="A PNG, JPEG or SVG of up to 500 KB.")
    sections: dict[str, str] = Field({}, description="Free text after page one, by heading.")
    labels: dict[Column, str] = Field({}, description="What to call a feature or the target.")
    units: dict[Column, str] = Field({}, description="The unit of a feature or the target.")
    mask: Many[Column] = Field(
        [], description="Columns whose values no file ties to a row. It covers derived features."
    )
    ids: bool = Field(
        True, description="Keep `data.id` in the run's private files. Reports never show it."
    )
    features: int = Field(
        10, ge=1, le=200, description="Features whose plots are shown; the next 30 are folded."
    )
    templates: Folder | None = Field(
        None, description="A folder with your own `page.html.j2` or `notice.html.j2`."
    )
    pdf: bool = Field(False, description="Also write each report as PDF; needs the `pdf` extra.")

    @model_validator(mode="after")
    def _check_logo(self) -> Self:
        """Refuse a logo of another type, or one that is too large."""
        if self.logo and self.logo.suffix.lower() not in LOGO_TYPES:
            raise ValueError("logo must be a .png, .jpg or .svg file.")
        if self.logo and self.logo.is_file() and self.logo.stat().st_size > MAX_LOGO_BYTES:
            raise ValueError(f"logo may be at most {MAX_LOGO_BYTES // 1000} KB.")
        return self


class Notice(ConfigSection):
    """`notice`: the wording of the letter that tells a person about their decision."""

    sender: str = Field("", description="The organisation that sends the letter.")
    contact: str = Field("", description="Whom the reader can ask about it, and how.")
    product: str = Field("", description="What was applied for, such as `a personal loan`.")
    decisions: dict[Label, str] = Field(
        {}, description="For each class, a sentence that tells the reader this decision."
    )
    reasons: dict[Column, str] = Field(
        {}, description="For each feature, your own sentence for it as a reason."
    )
    levels: dict[Column, dict[Label, str]] = Field(
        {}, description="For each feature, words for its levels, such as `{partime: part-time}`."
    )
    closing: str = Field("", description="A last paragraph, such as one on the reader's rights.")


class Channel(ConfigSection):
    """The keys that every way of telling readers about a run has."""

    when: Many[Annotated[Literal[Verdict, "new", "worse"], AnyCase]] = Field(
        ["pass", "warn", "fail", "incomplete"],
        description="The verdicts on which to send; `new` and `worse` send on such a finding. "
        "All but `pass` imply `incomplete`.",
    )
    retries: int = Field(3, ge=0, le=10, description="After a temporary error.")
    retry_seconds: float = Field(
        5, ge=0, le=600, description="The wait before the first retry. It doubles each time."
    )

    def is_due(self, events: Iterable[str]) -> bool:
        """Return whether a run is to be sent.

        `events` holds its verdict, and "new" or "worse" if it has such findings. Whoever asks to
        hear of any trouble also hears of an incomplete run, since that may hide trouble.
        """
        wanted: set[str] = set(self.when)
        if wanted - {"pass"}:
            wanted.add("incomplete")
        return not wanted.isdisjoint(events)


class Email(Channel):
    """`email`: who gets the report, when, and through which server."""

    to: Many[Address] = Field(min_length=1, description="Recipients.")
    sender: Address = Field(description="The From address.")
    host: str = Field(description="The SMTP server.")
    port: int | None = Field(None, ge=1, le=65535, description="By default 587, 465 or 25.")
    security: Annotated[Literal["starttls", "tls", "none"], AnyCase] = Field(
        "starttls", description="Certificates are always checked. `none` allows no login."
    )
    ca_file: File | None = Field(None, description="Your own certificate authority.")
    user: str | None = Field(None, description="The login name.")
    password_env: str = Field(
        "XAUDIT_SMTP_PASSWORD",
        pattern=r"^[A-Z_][A-Z0-9_]*$",
        description="The environment variable that holds the password.",
    )
    attach: Annotated[Literal["html", "pdf"], AnyCase] = Field(
        "html", description="`pdf` suits gateways that hold back HTML; needs the `pdf` extra."
    )

    @model_validator(mode="after")
    def _check_login_is_encrypted(self) -> Self:
        """Refuse settings under which the password would be sent in the clear."""
        if self.user and self.security == "none":
            raise ValueError("a login needs security: starttls or tls.")
        return self


class Webhook(Channel):
    """`webhook`: an address to which the news of the email is posted as JSON."""

    url_env: str = Field(
        pattern=r"^[A-Za-z_][A-Za-z0-9_]*$",
        description="The environment variable that holds the address, which is never stored.",
    )
    ca_file: File | None = Field(None, description="Your own certificate authority.")
