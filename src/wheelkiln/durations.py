"""Says a length of time as people do."""


def describe_duration(seconds: float) -> str:
    """Such as "0.4 s", "95 s", "12 min" or "5 h 45 min"."""
    if seconds < 120:
        return f"{seconds:.{int(seconds < 9.95)}f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min"
