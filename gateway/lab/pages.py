"""The templates of the HTML pages that `plan` and `review` write. They escape every value."""

from jinja2 import Environment, PackageLoader, StrictUndefined, Template


def page_template(name: str) -> Template:
    loader = PackageLoader("gateway.lab", "templates")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True).get_template(name)
