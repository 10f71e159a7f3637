# Programs that only the tests run. Graphviz brings so many libraries that it is kept out of the build environment.
name: pliant-test-programs
channels:
  - conda-forge
  - nodefaults
dependencies:
  - curl=8
  - graphviz=14.1
  - pkg-config=0.29
