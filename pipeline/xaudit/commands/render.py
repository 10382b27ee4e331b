"""`xaudit render`: rebuilds a run's reports from its stored results, without data or models.

The run's own reports were written before anyone signed it. The rebuilt ones show its sign-offs.
"""

import shutil
from dataclasses import replace
from pathlib import Path

from xaudit.commands.shared.stored_site import site_of
from xaudit.core.errors import ConfigError
from xaudit.core.store import run_folder
from xaudit.core.wording import sentence
from xaudit.report import pdf, word
from xaudit.runs.folder import RunFolder
from xaudit.runs.signing import signoff, verify

_MOST_SHOWN_PROBLEMS = 5  # They go on page one, and `xaudit verify` lists them all.


def render(
    run: RunFolder,
    out: Path,
    as_pdf: bool,
    allowed_signers: Path | None,
    as_docx: bool = False,
    template: Path | None = None,
) -> Path:
    """Write the run's reports to the folder `out`, and return that folder's full path.

    A signer is shown as trusted only if the file `allowed_signers` lists their key. `template` is a
    Word file whose styles the validation documents take.
    """
    if template and not as_docx:
        raise ConfigError("--template gives the styles of a Word document, so it needs --docx.")
    if template and not template.is_file():
        raise ConfigError(f"--template: there is no file {template}.")
    if as_docx and run.results.monitoring:
        raise ConfigError("--docx writes the validation of an audit, and this is a monitoring run.")
    site = replace(site_of(run), signoffs=tuple(_signoff_sentences(run, allowed_signers)))
    run.check_outside(out)
    files = site.reports()
    if as_pdf:
        files |= pdf.of_reports(run.results, files)
    if as_docx:
        for name, model in run.results.models.items():
            files[f"{model.file}.docx"] = word.document(site.page(name), template)
    return run_folder.write(out, files)


def _signoff_sentences(run: RunFolder, allowed_signers: Path | None) -> list[str]:
    """Return a sentence for each sign-off, and for the first problems of a run that has any."""
    has_signoffs = any(signoff.folder_of(run.path).glob("*.json*"))
    if not has_signoffs:
        return []
    if not shutil.which("ssh-keygen"):
        return ["It has sign-offs, which cannot be checked without ssh-keygen."]
    verification = verify.verify(run, allowed_signers)
    sentences = [sentence(valid.describe()) for valid in verification.signoffs]
    for problem in verification.problems[:_MOST_SHOWN_PROBLEMS]:
        sentences.append(f"MISMATCH: {problem}")
    return sentences
