compiler: object
"""A capsule with the Compiler of session/interface/compiler.h."""
