"""The manual's examples that need PyTorch. tests/manual has the rest, and says how they are run."""

import pytest
from manual_pages import PAGES, blocks
from page_reader import Setting, follow

pytestmark = pytest.mark.unsanitized

DECODER = """
import torch

class Decoder(torch.nn.Embedding):
    def forward(self, tokens):
        return super().forward(tokens)

torch.jit.trace(Decoder(9, 4).eval(), torch.zeros(2, 3, dtype=torch.long)).save("decoder.pt")
"""

RANKED = """import numpy as np
def ranked(x):
    scores = x * 2
    order = np.argsort(scores.numpy())
    return x[order]
"""


def exported_at_any_length(reader, block):
    reader.read_python(block)
    reader.python("""
longer = torch.randn(2, 33, 14)
assert torch.allclose(torch.from_numpy(pliant.load("model.pt2").run([longer])[0]), module(longer)[0], atol=1e-5)
""")


def refused_so(reader, block):
    reader.write("model.py", "\n" * 8 + RANKED)
    reader.python(f"""
import sys
sys.path.append(".")
try:
    pliant.from_torch(__import__("model").ranked, torch.ones(3))
    raise SystemError("it is not refused")
except pliant.UnsupportedError as error:
    assert str(error) == {block.text.strip()!r}, error
""")


def examples(page):
    return [block for block in blocks(page) if block.needs_pytorch]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples(page, tmp_path):
    own = {"dynamic_rnn_lengths": exported_at_any_length, "cannot compile ranked": refused_so}
    special = own if page.name == "pytorch.md" else {}
    follow(examples(page), Setting(python=DECODER, special=special), tmp_path)
