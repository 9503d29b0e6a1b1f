"""Which protocols may be proposed."""

from cdss_pipeline.settings import Rules


def is_allowed(rules: Rules) -> str:
    """SQL for a row of `protocols`, under one week's rules: an amendment's list takes the place of the whitelist."""
    return f"protocol_id IN {list(rules.allowed_protocols)}" if rules.allowed_protocols else "allowed"
