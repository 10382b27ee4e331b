"""Reads the user's logo and templates, of which a run keeps copies under `branding/`.

With those copies, a run's reports can be rebuilt anywhere, long after the originals have changed.
"""

from pathlib import Path

from xaudit.report.pages import templating


def read_branding(logo: Path | None, templates_folder: Path | None) -> dict[str, bytes]:
    """Return the content of the logo and of each template, by its file name within a run.

    A template with a mistake in it raises a ConfigError.
    """
    files = {}
    if logo:
        files[f"branding/logo{logo.suffix.lower()}"] = logo.read_bytes()
    if templates_folder:
        for path in sorted([*templates_folder.glob("*.j2"), *templates_folder.glob("*.css")]):
            files[f"branding/{path.name}"] = path.read_bytes()
    templating.check(files)
    return files
