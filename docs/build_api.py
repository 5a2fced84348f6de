"""Write docs/api.md from the docstrings."""

import importlib
import inspect
import re
from pathlib import Path

MODULES = ["", ".models", ".samplers", ".diagnostics", ".plots", ".covariance"]
TARGET = Path(__file__).with_name("api.md")


def markdown(docstring: str) -> str:
    """numpydoc as Markdown: sections in bold, and their entries as a list."""
    text = re.sub(r":\w+:`~?([\w.]+)`", r"`\1`", docstring).replace("``", "`")
    summary, *sections = re.split(r"\n\n(\w+)\n-+\n", text)
    parts = [summary]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            body = f"```pycon\n{body}\n```"
        else:
            entries = (entry.partition("\n") for entry in re.split(r"\n(?=\S)", body))
            body = "\n".join(
                f"- `{head.replace('`', '')}`: {' '.join(rest.split())}"
                for head, _, rest in entries
            )
        parts.append(f"**{title}**\n\n{body}")
    return "\n\n".join(parts)


def signature(member) -> str:
    function = member.dist if hasattr(member, "rv_type") else member
    parameters = [
        x.replace(annotation=x.empty) for x in inspect.signature(function).parameters.values()
    ]
    plain = re.sub(r"<.*?>", "...", str(inspect.Signature(parameters)))
    return f"(name, {plain[1:]}" if function is not member else plain


def reference() -> str:
    parts, seen = ["# API reference\n\n`make api` builds this page from the docstrings."], set()
    for suffix in MODULES:
        module = importlib.import_module(f"bayescorr{suffix}")
        parts.append(f"## {module.__name__}")
        for name in sorted(getattr(module, "__all__", ["HierarchyCovariance"])):
            member = getattr(module, name)
            if inspect.ismodule(member) or member in seen:
                continue
            seen.add(member)
            parts.append(f"### {name}")
            if not name.endswith(("Warning", "Verdict")):
                parts.append(f"`{name}{signature(member)}`")
            parts.append(markdown(inspect.cleandoc(member.__doc__)))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    TARGET.write_text(reference(), encoding="utf-8")
