# What `./dev test torch` exports models with. Python has the version of the build environment, to import its package.
name: pliant-torch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch-cpu=2.13
  - torchvision=0.28
  - ml_dtypes
  - pip
