"""Names and numbers, cut to the room that a picture has for them."""

import numpy as np

from gradfit.wording import printable, width


def shortened(text: str, room: int = 40) -> str:
    """At most `room` cells wide. The middle goes, since `district[north]` differs at its end.

    >>> shortened("a rather long name", 9)
    'a ra…name'
    """
    text = printable(text)
    if len(text) <= room and width(text) <= room:
        return text
    kept = (room - 1) // 2
    while width(cut := f"{text[:kept]}…{text[len(text) - kept :]}") > room:
        kept -= 1
    return cut


def amount(value: float, digits: int = 12) -> str:
    """A number as an axis shows it. Twelve digits hide the rounding error in a round number.

    >>> amount(250000.0), amount(1999.0), amount(0.1 + 0.2), amount(-2.5e10)
    ('250,000', '1999', '0.3', '−2.5e10')
    """
    if value == 0 or 1e-4 <= abs(value) < 1e7:
        rounded = float(f"{value:.{digits}g}") + 0.0
        text = format(rounded, ",.15g" if abs(rounded) >= 10_000 else ".15g")  # It may be a year.
    else:
        text = np.format_float_scientific(value, digits - 1, trim="-", exp_digits=1)
    return text.replace(".e", "e").replace("+", "").replace("-", "−")
