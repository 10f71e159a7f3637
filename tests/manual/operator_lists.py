"""Lays out what `pliant operators` prints so that a reader can look a name up. Run it to update docs/operators.md."""

import itertools
import re
import subprocess

from manual_pages import ROOT

PAGE = ROOT / "docs/operators.md"
GENERATED = re.compile(r"(?s)(?<=<!-- operators -->\n\n).*(?=\n<!-- end of operators -->)")
NAMES_IN_A_ROW = 6


def operators():
    """Their names, by domain and then by how they are supported."""
    printed = subprocess.check_output(["pliant", "operators"], text=True)
    domains = {}
    for row in printed.replace("`", "").splitlines()[2:]:
        domain, support, count, names = re.fullmatch(r"\| (.*) \| (.*) \((\d+)\) \| (.*) \|", row).groups()
        domains.setdefault(domain, {})[support] = names.split(", ")
        assert len(domains[domain][support]) == int(count)
    return domains


def table(title, names):
    """Each letter starts a row."""
    lines = [f"| | {title} ({len(names)}) |", "| --- | --- |"]
    for letter, group in itertools.groupby(sorted(names, key=str.lower), lambda name: name[0].upper()):
        quoted, label = [f"`{name}`" for name in group], f"**{letter}**" if letter.isalpha() else f"`{letter}`"
        for start in range(0, len(quoted), NAMES_IN_A_ROW):
            row = ", ".join(quoted[start : start + NAMES_IN_A_ROW])
            lines.append(f"| {'' if start else label} | {row} |")
    return "\n".join(lines)


def section(domain, by_support):
    refused = by_support.pop("Refused", [])
    expanded = by_support.pop("From the standard's function body", [])
    (translated,) = by_support.values() or [[]]
    parts = ["### PyTorch operators" if domain == "PyTorch" else f"### `{domain}`"]
    parts.append(table("Supported", translated + expanded))
    if expanded:
        names = ", ".join(f"`{name}`" for name in expanded)
        parts.append(f"Pliant implements the following by expanding their definitions in the standard:\n{names}.")
    if refused:
        parts.append(table("Not supported", refused))
    return "\n\n".join(parts) + "\n"


def operator_lists():
    return "\n".join(itertools.starmap(section, operators().items()))


if __name__ == "__main__":
    PAGE.write_text(GENERATED.sub(operator_lists(), PAGE.read_text()))
