"""An animation or a page as a notebook displays it."""

import base64
from dataclasses import dataclass
from html import escape

from gradfit.language import Worded, in_own_language
from gradfit.messages import Message


@dataclass(frozen=True, repr=False)
class Embedded(Worded):
    """`content` is what the file would hold."""

    content: bytes
    media_type: str

    @in_own_language
    def _repr_html_(self) -> str:
        if self.media_type != "text/html":
            source = f"data:{self.media_type};base64,{base64.b64encode(self.content).decode()}"
            return f'<img src="{source}" alt="{escape(Message("The descent"))}">'
        # A frame keeps the page's style and scripts apart from the notebook's.
        return (
            f'<iframe srcdoc="{escape(self.content.decode())}" sandbox="allow-scripts" '
            'style="width:100%;height:44rem;border:0"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<{self.media_type}, {len(self.content):,} bytes>"
