"""llama.cpp through its C interface, so that it keeps its model and its cache between turns, as Pliant does."""

import ctypes
import re
from ctypes import POINTER, c_bool, c_char_p, c_float, c_int32, c_void_p
from pathlib import Path

import numpy as np

LOG_ERROR = 4
AUTOMATIC, DISABLED = -1, 0  # Of flash attention. On a CPU, the automatic choice is to use it.
Log = ctypes.CFUNCTYPE(None, c_int32, c_char_p, c_void_p)
# The parameters keep their defaults in all later fields. Room to spare does no harm to a struct that goes by memory.
LATER_FIELDS = ("later", ctypes.c_uint64 * 64)


class ModelParameters(ctypes.Structure):
    _fields_ = (("devices", POINTER(c_void_p)), LATER_FIELDS)


class ContextParameters(ctypes.Structure):
    _fields_ = (
        ("n_ctx", c_int32),
        ("n_batch", c_int32),
        ("untouched", c_int32 * 9),
        ("flash_attn_type", c_int32),
        ("rope_freq_base", c_float),
        LATER_FIELDS,
    )


class Batch(ctypes.Structure):
    _fields_ = (("n_tokens", c_int32), ("token", c_void_p), ("optional", c_void_p * 4), ("logits", c_void_p))


SIGNATURES = {  # The result, and then the arguments.
    "llama_log_set": (None, Log, c_void_p),
    "llama_backend_init": (None,),
    "llama_print_system_info": (c_char_p,),
    "llama_model_default_params": (ModelParameters,),
    "llama_model_load_from_file": (c_void_p, c_char_p, ModelParameters),
    "llama_model_get_vocab": (c_void_p, c_void_p),
    "llama_vocab_n_tokens": (c_int32, c_void_p),
    "llama_context_default_params": (ContextParameters,),
    "llama_init_from_model": (c_void_p, c_void_p, ContextParameters),
    "llama_set_n_threads": (None, c_void_p, c_int32, c_int32),
    "llama_get_memory": (c_void_p, c_void_p),
    "llama_memory_clear": (None, c_void_p, c_bool),
    "llama_decode": (c_int32, c_void_p, Batch),
    "llama_get_logits": (POINTER(c_float), c_void_p),
}


@Log
def print_errors(level: int, text: bytes, _: int) -> None:
    if level == LOG_ERROR:
        print(text.decode(errors="replace"), end="", flush=True)


def open_library(path: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(path))
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    library.llama_log_set(print_errors, None)
    library.llama_backend_init()
    return library


def widest_instructions(path: Path) -> str:
    """The widest vectors that this build's kernels were compiled for."""
    features = re.findall(r"(\w+) = 1", open_library(path).llama_print_system_info().decode())
    names = ("AVX512_VNNI", "AVX512", "AVX_VNNI", "AVX2", "AVX", "MATMUL_INT8", "DOTPROD", "NEON")
    return next((name for name in names if name in features), "SSE")


class LlamaCpp:
    def __init__(self, library: Path, path: Path, threads: int, room: int, flash_attention: bool) -> None:
        self.library = llama = open_library(library)
        for_model, for_context = llama.llama_model_default_params(), llama.llama_context_default_params()
        if (for_context.flash_attn_type, for_context.rope_freq_base) != (AUTOMATIC, 0):
            raise RuntimeError(f"the context's parameters in {library} are not laid out as in the pinned release")
        self.no_devices = for_model.devices = (c_void_p * 1)()  # Only the CPU, on a machine with a GPU too.
        for_context.n_ctx, for_context.flash_attn_type = room, AUTOMATIC if flash_attention else DISABLED
        model = llama.llama_model_load_from_file(bytes(path), for_model)
        self.context = model and llama.llama_init_from_model(model, for_context)
        if not self.context:
            raise RuntimeError(f"llama.cpp cannot load {path}")
        llama.llama_set_n_threads(self.context, threads, threads)
        self.vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
        self.most_at_once = for_context.n_batch

    def reset(self) -> None:
        self.library.llama_memory_clear(self.library.llama_get_memory(self.context), False)

    def feed(self, tokens: np.ndarray, all_logits: bool = False) -> np.ndarray:
        """Appends the tokens to the cache. Gives a row of logits for the last of them, or for each."""
        tokens, rows = tokens.astype(np.int32), []
        for start in range(0, len(tokens), self.most_at_once):
            part = tokens[start : start + self.most_at_once]
            wanted = np.ones(len(part), np.int8)
            batch = Batch(len(part), part.ctypes.data, logits=wanted.ctypes.data if all_logits else None)
            if status := self.library.llama_decode(self.context, batch):
                raise RuntimeError(f"llama_decode failed with status {status}")
            shape = (len(part) if all_logits else 1, self.vocabulary)
            rows.append(np.ctypeslib.as_array(self.library.llama_get_logits(self.context), shape).copy())
        return np.concatenate(rows) if all_logits else rows[-1]
