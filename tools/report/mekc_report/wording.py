"""Figures and names as a person reads them."""
import unicodedata


def scaled(value: float, units: tuple[str, ...]) -> str:
    for unit in units[:-1]:
        if value < 999.5:
            return f"{value:.3g} {unit}"
        value /= 1000
    return f"{value:,.0f} {units[-1]}" if value >= 999.5 else f"{value:.3g} {units[-1]}"


def size(count: float) -> str:
    return scaled(count, ("B", "kB", "MB", "GB", "TB"))


def duration(seconds: float) -> str:
    return scaled(seconds * 1e9, ("ns", "µs", "ms", "s")) if seconds else "0 s"


def ratio(part: float, whole: float) -> float:
    """Never above 1, since sampled times may add up to a little more than they should."""
    return min(part / whole, 1) if whole else 0


def percent(part: float, whole: float) -> str:
    return "<1%" if 0 < ratio(part, whole) < 0.005 else f"{ratio(part, whole):.0%}"


def counted(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("ch") else "s"
    return f"{count:,} {noun}{ending}"


def printable(text: str) -> str:
    """Spells out what would steer a terminal, or reorder the text around it."""
    if text.isprintable():
        return text
    return "".join(ascii(letter)[1:-1] if unicodedata.category(letter) in ("Cc", "Cf", "Cs")
                   else letter for letter in text)
