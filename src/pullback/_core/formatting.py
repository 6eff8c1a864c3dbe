"""Format counts, lists and untrusted text for messages."""

from collections.abc import Iterable, Sequence


def format_count(count: int, noun: str) -> str:
    """Format a count with its noun: "1 step", "2,000 steps"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_sentence(clause: str) -> str:
    """Capitalise `clause` and append a full stop."""
    return f"{clause[:1].upper()}{clause[1:]}."


def quote_text(text: str, max_length: int = 60) -> str:
    """Quote `text`, truncated to `max_length` characters."""
    return repr(text if len(text) <= max_length else text[: max_length - 3] + "...")


def format_list(items: Sequence[object], max_items: int = 12) -> str:
    """Format at most `max_items` items: "a, b, c and 4 more"."""
    omitted = len(items) - max_items
    return ", ".join(map(str, items[:max_items])) + f" and {omitted:,} more" * (omitted > 0)


def quote_names(names: Iterable[str]) -> str:
    """Format a list of quoted names: "'x', 'y' and 4 more"."""
    return format_list([quote_text(name) for name in names])


def escape_name(name: str) -> str:
    """Replace the non-printable characters of a file name with escape sequences."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)


def sanitise_text(text: str) -> str:
    """Collapse `text` to one line, without terminal control characters."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
