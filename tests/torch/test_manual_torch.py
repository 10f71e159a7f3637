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


def exported_at_any_length(reader, block):
    reader.read_python(block)
    reader.python("""
longer = torch.randn(2, 33, 14)
assert torch.allclose(torch.from_numpy(pliant.load("model.pt2").run([longer])[0]), module(longer), atol=1e-5)
""")


def examples(page):
    return [block for block in blocks(page) if block.needs_pytorch]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples(page, tmp_path):
    special = {"dynamic_rnn_lengths": exported_at_any_length} if page.name == "pytorch.md" else {}
    follow(examples(page), Setting(python=DECODER, special=special), tmp_path)
