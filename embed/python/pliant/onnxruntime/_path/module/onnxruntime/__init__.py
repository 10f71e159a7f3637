"""What `import onnxruntime` finds first in the children of a process that has called pliant.onnxruntime.install.

It is a package, with libonnxruntime in its folder capi, since some look for that library without importing onnxruntime.
"""

import importlib
import importlib.util
import os
import sys
import warnings

if importlib.util.find_spec("pliant"):
    importlib.import_module("pliant.onnxruntime").install()
else:
    warnings.warn(f"{sys.executable} has no Pliant, so it stays with ONNX Runtime", stacklevel=2)
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__path__[0])]
    del sys.modules[__name__]
    importlib.import_module(__name__)
