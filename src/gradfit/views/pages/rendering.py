"""Fill a page's template. Every value is escaped, and every word in a template is a `Message`."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from gradfit.messages import Message


def rendered(template: str, **contents: Any) -> bytes:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["Message"] = Message
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template(template).render(contents).encode()
