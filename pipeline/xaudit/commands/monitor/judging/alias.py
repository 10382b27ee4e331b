"""Asks the registry whether the alias by which a model was audited still points to that model."""

from xaudit.analysis.schema.monitoring import Alias
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.core.errors import ConfigError
from xaudit.models.production import registry


def look_up(audit: AuditedModel) -> Alias | None:
    """Return where the audited model's alias points today, or None if it was audited by none."""
    address = audit.run.config.models[audit.name].registered
    audited = audit.card.registered
    if address is None or audited is None or "@" not in address:
        return None
    try:
        current = registry.resolve(address)
        # The same files may have been registered again, under another number.
        audited_digest = audit.run.manifest.inputs[f"models.{audit.name}.path"]
        is_audited = current == audited or registry.fetch(current).digest == audited_digest
    except ConfigError as error:
        return Alias(address=address, audited=audited, problem=str(error))
    return Alias(address=address, audited=audited, current=current, is_audited=is_audited)
