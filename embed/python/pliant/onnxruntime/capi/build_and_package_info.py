"""Packages tell a build for the CPU by the lack of a `cuda_version` here."""

from pliant.onnxruntime import get_version_string

package_name = "onnxruntime"
__version__ = get_version_string()
