"""Writes the generated pages of docs/reference, from the docstrings, the schema, conf/ and the commands."""

import argparse
import inspect
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import yaml

from analysis.cli import gittins, report
from pipeline.cli import sweep_parser
from pipeline.store import schema

CONF = Path(__file__).parents[1] / "conf"
REFERENCE = Path(__file__).with_name("reference")
NOTICE = "<!-- Written by `make docs`. Edit its source, which docs/generate.py names. -->"
MODULES = (
    *("pipeline", "pipeline.exact", "pipeline.policies", "pipeline.priors", "pipeline.sweeps"),
    *("pipeline.gittins", "analysis", "analysis.figures"),
)
# Only the project itself calls these.
INTERNAL = {"Request", "run_requests", "seconds_for_curves", "seconds_for_least_regret", "unfold"}
SETTING = re.compile(r"^(\w+): (.*?)(?:  # (.*))?$", re.MULTILINE)


def prose(text: str) -> str:
    """Escape what Markdown would take for markup, outside `code`."""
    return re.sub(r"(`[^`]*`)|[*$~]|<(?=\w)", lambda found: found[1] or f"\\{found[0]}", text)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(prose(cell).replace("|", "\\|") for cell in row) + " |" for row in lines
    )


def docstring(thing: Any) -> str:
    paragraphs = inspect.getdoc(thing).split("\n\n")
    return "\n\n".join(f"```pycon\n{p}\n```" if p.startswith(">>>") else prose(p) for p in paragraphs)


def call(name: str, thing: Any) -> str:
    """Return the signature without annotations, which each version of Python prints in its own way."""
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return f"`{name}({thing.__base__.__name__})`"
    parameters = inspect.signature(thing).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return f"`{name}{inspect.Signature(bare)}`"


def options(group: str) -> dict[str, str]:
    return {file.stem: file.read_text(encoding="utf-8") for file in sorted((CONF / group).glob("*.yaml"))}


def classes(group: str) -> dict[str, Any]:
    return {name: resolve_name(yaml.safe_load(text)["_target_"]) for name, text in options(group).items()}


def parameters(group: str) -> str:
    """List each commented parameter once, with the options that share it."""
    takers = defaultdict(list)
    for option, text in options(group).items():
        for name, default, meaning in SETTING.findall(text):
            if meaning:
                takers[f"`{group}.{name}`", f"`{default}`", meaning].append(f"`{option}`")
    rows = [(name, ", ".join(of), default, meaning) for (name, default, meaning), of in takers.items()]
    return table(["Parameter", "Of", "Default", "Meaning"], rows)


def commands_page() -> Iterator[str]:
    yield "# Commands"
    for parser in (sweep_parser(), report._parser(), gittins._parser()):
        yield from (f"## {parser.prog}", prose(parser.description))
        yield table(["Argument", "Meaning"], ((argument(action), action.help) for action in parser._actions))


def argument(action: argparse.Action) -> str:
    value = "|".join(action.choices) if action.choices else action.metavar or action.dest.upper()
    values = [] if action.nargs == 0 else [value] if isinstance(value, str) else value
    return f"`{' '.join([', '.join(action.option_strings), *values]).strip()}`"


def settings_page() -> Iterator[str]:
    yield "# Settings and experiments"
    yield (
        "Give these to `longrun-sweep` as `key=value`, beside the [priors and policies](options.md). "
        "[Grids](grids.md) has the grammar."
    )
    settings = SETTING.findall((CONF / "config.yaml").read_text(encoding="utf-8"))
    yield table(
        ["Setting", "Default", "Meaning"], ((f"`{k}`", f"`{v}`", why) for k, v, why in settings if why)
    )
    yield "## Clusters"
    rows = ((f"`{name}`", text.splitlines()[0].lstrip("# ")) for name, text in options("cluster").items())
    yield from (table(["`cluster=`", "Where the tasks run"], rows), parameters("cluster"))
    yield "## Experiments"
    rows = ((f"`{name}`", yaml.safe_load(text)["question"]) for name, text in options("experiment").items())
    yield table(["`experiment=`", "Question"], rows)


def options_page() -> Iterator[str]:
    yield "# Priors and policies"
    yield (
        "Each is an option of `longrun-sweep`, as in `prior=beta prior.b=3`, and a Python class with the "
        "same parameters. The [glossary](../glossary.md) defines θ, c, ξ, N and M, and the "
        "[notes on policies](policies.md) cover horizons, sources and labels."
    )
    defaults = dict(re.findall(r"- (\w+): (\w+)", (CONF / "config.yaml").read_text(encoding="utf-8")))
    for group, title, module in (
        ("prior", "Priors", "pipeline.priors"),
        ("policy", "Policies", "pipeline.policies"),
        ("m_dist", "Laws of M", "pipeline.policies.m_dist"),
    ):
        yield from (
            f"## {title}",
            f"The classes are in `{module}`. The default is `{group}={defaults[group]}`.",
        )
        for name, model in classes(group).items():
            yield from (f"### {name}", call(model.__name__, model), docstring(model))
            if group == "policy":
                policy = model()
                source = f" Source: {policy.source}." if policy.source else ""
                yield f"Kind: {policy.kind}. Fidelity: {policy.fidelity}.{source}"
        if group == "policy":
            yield from ("### Parameters of policies", parameters(group))


def variables_page() -> Iterator[str]:
    yield "# Variables of a store"
    yield "[Stores](stores.md) covers the attributes, each `status`, and how a store grows."
    rows = ((f"`{v.name}`", ", ".join(v.dims), v.dtype, v.meaning) for v in schema.VARIABLES.values())
    yield table(["Name", "Dimensions", "Type", "Meaning"], rows)


def python_page() -> Iterator[str]:
    yield from ("# Python", "The built-in [priors and policies](options.md) have their own page.")
    listed = {model for group in ("prior", "policy") for model in classes(group).values()}
    for module in map(import_module, MODULES):
        yield from (f"## {module.__name__}", docstring(module))
        for name in module.__all__:
            thing = getattr(module, name)
            if not callable(thing) or thing in listed or name in INTERNAL:
                continue
            listed.add(thing)
            yield from (f"### {name}", call(name, thing), docstring(thing))
            if module.__name__ == "pipeline.gittins" and inspect.isclass(thing):
                yield from methods(thing)


def methods(owner: type) -> Iterator[str]:
    public = {name: getattr(owner, name) for name in vars(owner) if not name.startswith("_")}
    for name, method in public.items():
        if inspect.isroutine(method) and inspect.getdoc(method) and name not in INTERNAL:
            yield f"{call(f'{owner.__name__}.{name}', method)}: {docstring(method)}"


def pages() -> dict[Path, str]:
    """Return the text of each generated page."""
    writers = (commands_page, settings_page, options_page, variables_page, python_page)
    return {
        REFERENCE / f"{writer.__name__.removesuffix('_page')}.md": "\n\n".join([NOTICE, *writer()]) + "\n"
        for writer in writers
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
