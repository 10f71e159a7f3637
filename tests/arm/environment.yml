# The cross compiler and the emulator of `./dev test arm`.
name: pliant-arm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_linux-aarch64=15.2
  - sysroot_linux-aarch64=2.28
  - qemu-execve-aarch64=10.2
