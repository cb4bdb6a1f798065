"""Write cli.md from the commands' own help: ``python docs/write_cli.py``."""

import inspect
import re
import textwrap
from pathlib import Path

import click

from openmm_ksmsm.cli import main

PAGE = Path(__file__).with_name("cli.md")
INTRODUCTION = """\
<!-- Written by `python docs/write_cli.py` from the commands' help. Edit that, not this page. -->

# Command line

`ksmsm COMMAND --help` prints the same as this page. A command that cannot use its input prints the cause
and exits with status 1; a mistake in the options exits with status 2. Durations take a unit (`2ns`,
`"500 ps"`) or, except for `--dt`, a whole number of frames.
"""


def escaped(text):
    return re.sub(r"([*|<])", r"\\\1", text)


def row(option):
    """Built from the option's fields, since the wording of click's own help changes between releases."""
    names = ", ".join([*sorted(option.opts, key=len), *option.secondary_opts])
    text = " ".join((option.help or "").split())
    if isinstance(option.type, click.Choice):
        text = f"One of {', '.join(option.type.choices)}. {text}"
    if option.show_default:
        text += f" [default: {option.default}]"
    value = "" if option.is_flag else " " + (option.metavar or option.name.upper())
    return f"| `{names}{value}` | {escaped(text)} |"


def section(name, context):
    command = main.get_command(context, name)
    arguments = [
        argument.metavar or argument.name.upper()
        for argument in command.params
        if isinstance(argument, click.Argument)
    ]
    parts = [f"## ksmsm {name}", f"```text\nksmsm {name} {' '.join(['[OPTIONS]', *arguments])}\n```"]
    for paragraph in inspect.cleandoc(command.help).split("\n\n"):
        verbatim = paragraph.startswith("\b")
        parts.append(f"```text\n{textwrap.dedent(paragraph[2:])}\n```" if verbatim else escaped(paragraph))
    if rows := [row(option) for option in command.params if isinstance(option, click.Option)]:
        parts.append("\n".join(["| option | meaning |", "| --- | --- |", *rows]))
    return "\n\n".join(parts) + "\n"


def page():
    context = click.Context(main, info_name="ksmsm")
    return "\n".join([INTRODUCTION, *(section(name, context) for name in main.list_commands(context))])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
