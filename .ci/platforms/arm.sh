# Linux on 64-bit Arm, under qemu. `run` sources this.
packages=(qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross)
conda_platform=linux-aarch64 wheel_platform=linux_aarch64 suffix=.so
compiler=aarch64-linux-gnu-gcc
build_options=(-I "$prefix/include/python$version")

path() { printf '%s' "$1"; }

# This core has NEON and no later vector units, which are slow to emulate.
python() { qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu "$prefix/bin/python" "$@"; }
pyhmmk() { python "$prefix/bin/pyhmmk" "$@"; }
