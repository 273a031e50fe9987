"""Renders a model card from a run's settings."""

import datetime
import functools

import jinja2
import yaml

SETTINGS = """
name: spirals
licence: mit
metrics: {accuracy: 0.93, loss: 0.21}
tags: [toy, classification]
"""
TEMPLATE = """# {{ name | title }}
Licence: {{ licence | upper }}. Written on {{ today }}.
{% for key, value in metrics.items() %}
- {{ key }}: {{ value | percent }}
{% endfor %}
"""


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments, **keywords):
        print("calling", function.__name__)
        return function(*arguments, **keywords)

    return wrapper


class Settings:
    required = ("name", "licence")

    def __init__(self, text, **overrides):
        self.values = yaml.load(text)
        self.values.update(overrides)
        missing = [key for key in self.required if key not in self.values]
        if missing:
            raise ValueError(f"missing: {missing}")

    @property
    def tags(self):
        return sorted(self.values.get("tags", []))


def make_environment():
    environment = jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["percent"] = lambda value: f"{value:.0%}"
    return environment


@logged
def render(text):
    environment = make_environment()
    settings = Settings(text, today=datetime.date(2024, 1, 1))
    card = environment.from_string(TEMPLATE).render(**settings.values)
    return card + "\nTags: " + ", ".join(settings.tags)


print(render(SETTINGS))
