"""Has llvm-mca model the inner loop of each Arm matmul, beside a loop of nothing but its multiplications."""

import re
import subprocess
import sys

TARGET = 0.85
CORES = ("neoverse-n1", "neoverse-v1")
# The instruction that multiplies, and the cores that use the tile.
TILES = {
    "f32": ("fmla", CORES),
    "int8_udot": ("udot", CORES[:1]),
    "int8_sudot": ("sudot", CORES[1:]),
    "int8_usmmla": ("usmmla", CORES[1:]),
    "f16": ("fmla", CORES),
    "bf16": ("fmla", CORES),
    "int4_blocks": ("sdot", CORES),
    "int8_blocks": ("sdot", CORES),
    "int4_blocks_f32": ("fmla", CORES),
    "int8_blocks_f32": ("fmla", CORES),
}


def output_of(*command, given=""):
    return subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout


def disassembled(words):
    listed = " ".join(f"0x{byte:02x}" for word in words for byte in bytes.fromhex(word)[::-1])
    lines = output_of("llvm-mc", "--disassemble", "-triple=aarch64", "-mcpu=neoverse-v1", given=listed).splitlines()
    instructions = [line.split("//")[0].strip() for line in lines if not line.strip().startswith(".")]
    assert len(instructions) == len(words)
    return instructions


def multiplications(loop, mnemonic):
    return [line for line in loop if line.split()[0] == mnemonic]


def inner_loop(instructions, mnemonic):
    """Of the loops that hold no other, the one that multiplies most."""
    back = [(end, re.fullmatch(r"b\.\w+\s+#(-\d+)", line)) for end, line in enumerate(instructions)]
    spans = [(end + int(found[1]) // 4, end) for end, found in back if found]
    inner = [(begin, end) for begin, end in spans if not any(begin <= other < end for _, other in spans)]
    loops = [instructions[begin : end + 1] for begin, end in inner]
    return max(loops, key=lambda loop: len(multiplications(loop, mnemonic)))


def cycles(loop, core):
    report = output_of("llvm-mca", "-mtriple=aarch64", f"-mcpu={core}", "-iterations=300", given="\n".join(loop))
    return int(re.search(r"Total Cycles:\s+(\d+)", report)[1])


def shares_of_peak():
    for name, *words in map(str.split, output_of("print_tiles").splitlines()):
        mnemonic, cores = TILES[name]
        loop = inner_loop(disassembled(words), mnemonic)
        for core in cores:
            yield name, core, cycles(multiplications(loop, mnemonic), core) / cycles(loop, core)


if __name__ == "__main__":
    shares = list(shares_of_peak())
    for name, core, share in shares:
        print(f"{'MISSED ' if share < TARGET else ''}{name} on {core}: {share:.1%} of the modelled peak")
    sys.exit(any(share < TARGET for *_, share in shares))
