"""The pages of the manual, and the examples in them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"(?ms)^(?P<indent> *)(?P<fence>`{3,}|~{3,}) *(?P<language>[^\n]*)\n(?P<text>.*?)^ *(?P=fence) *$")


@dataclass(frozen=True)
class Block:
    page: Path
    line: int  # Of the opening fence.
    language: str
    text: str

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}:{self.line}"

    @property
    def needs_pytorch(self):
        return self.page.name == "pytorch.md" or (self.language == "python" and "torch." in self.text)


def blocks(page):
    text = page.read_text()
    for found in FENCED.finditer(text):
        content = re.sub(f"(?m)^{found['indent']}", "", found["text"])
        yield Block(page, text.count("\n", 0, found.start()) + 1, found["language"], content)


def prose(page):
    return FENCED.sub("", page.read_text())


def commands(script):
    """Each has its continued lines and its here-document."""
    pattern = r"(?m)^(?=[^#\n])(?:.*\\\n)*(?:.*<<'?(\w+)'?\n(?s:.*?)^\1$|.+)"
    return [found[0] for found in re.finditer(pattern, script)]
