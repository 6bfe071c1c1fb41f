"""The translations. `zh.po` is their source, and `make messages` compiles it to `zh.mo`."""

import os
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gettext import GNUTranslations


def translated(template: str, language: str) -> str:
    """A template that the catalogue lacks, as in a model from another version, is unchanged."""
    # For the empty text, gettext gives the catalogue's header.
    return _compiled(language).gettext(template) if language != "en" and template else template


@cache
def _compiled(language: str) -> "GNUTranslations":
    from gettext import GNUTranslations

    with open(os.path.join(os.path.dirname(__file__), f"{language}.mo"), "rb") as stream:
        return GNUTranslations(stream)
