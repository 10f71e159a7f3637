# What fetch.py needs to get and export the models. PyTorch cannot share the build environment's libraries.
name: pliant-exporters
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch-cpu=2.8
  - torchvision=0.24
  - pip
