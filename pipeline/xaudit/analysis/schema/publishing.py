"""Settings for how the result is presented and sent: `about:`, `report:` and `email:`."""

from collections.abc import Iterable
from email import headerregistry, utils
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from xaudit.analysis.schema.findings import Verdict
from xaudit.core.config.fields import AnyCase, Column, ConfigSection, File, Folder, Label, Many

LOGO_TYPES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".svg": "svg+xml"}
MAX_LOGO_BYTES = 500_000


def mailbox(text: str) -> headerregistry.Address:
    """From `box@host` or `Any name <box@host>`, with the host as servers spell it."""
    name, _, address = text.rpartition("<")
    box, _, host = address.removesuffix(">").rpartition("@")
    if set(host) & set("ßς"):  # the two versions of IDNA send these to different hosts
        raise ValueError("write this domain in its xn-- form.")
    return headerregistry.Address(utils.unquote(name.strip()), box, host.encode("idna").decode())


Address = Annotated[
    str,
    Field(pattern=r"^([^<>\r\n]*<)?[^@\s<>,]+@[^@\s<>,]+>?$"),
    AfterValidator(lambda text: mailbox(text) and text),
]


class About(ConfigSection):
    version: str = Field("", description="The model's version.")
    owner: str = Field("", description="Who answers for the model.")
    purpose: str = Field("", description="What it is used for.")
    limits: str = Field("", description="What it must not be used for.")


class Report(ConfigSection):
    title: str | None = Field(None, description="In place of `name`.")
    logo: File | None = Field(None, description="A PNG, JPEG or SVG of up to 500 KB.")
    sections: dict[str, str] = Field({}, description="Free text after page one, by heading.")
    labels: dict[Column, str] = Field({}, description="What to call a feature or the target.")
    units: dict[Column, str] = Field({}, description="The unit of a feature or the target.")
    mask: Many[Column] = Field(
        [], description="Columns whose values no file ties to a row, with all made of them."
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
    def _usable_logo(self) -> Self:
        if self.logo and self.logo.suffix.lower() not in LOGO_TYPES:
            raise ValueError("logo must be a .png, .jpg or .svg file.")
        if self.logo and self.logo.is_file() and self.logo.stat().st_size > MAX_LOGO_BYTES:
            raise ValueError(f"logo may be at most {MAX_LOGO_BYTES // 1000} KB.")
        return self


class Notice(ConfigSection):
    decisions: dict[Label, str] = Field({}, description="By class: the decision, in your words.")
    reasons: dict[Column, str] = Field({}, description="By feature: the reason, in your words.")
    closing: str = Field("", description="Its last paragraph, such as whom to ask.")


class Email(ConfigSection):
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
    when: Many[Annotated[Literal[Verdict, "new", "worse"], AnyCase]] = Field(
        ["pass", "warn", "fail", "incomplete"],
        description="The verdicts on which to send; `new` and `worse` send on such a finding. "
        "All but `pass` imply `incomplete`.",
    )
    attach: Annotated[Literal["html", "pdf"], AnyCase] = Field(
        "html", description="`pdf` suits gateways that hold back HTML; needs the `pdf` extra."
    )
    retries: int = Field(3, ge=0, le=10, description="After a temporary error.")
    retry_seconds: float = Field(
        5, ge=0, le=600, description="The first wait; each next is double."
    )

    def is_due(self, events: Iterable[str]) -> bool:
        """Return whether a run with this verdict, or these new or worse findings, is mailed.

        Whoever asks to hear of trouble also hears of an incomplete run, which may hide any.
        """
        wanted: set[str] = set(self.when)
        if wanted - {"pass"}:
            wanted.add("incomplete")
        return not wanted.isdisjoint(events)

    @model_validator(mode="after")
    def _no_password_in_clear(self) -> Self:
        if self.user and self.security == "none":
            raise ValueError("a login needs security: starttls or tls.")
        return self
