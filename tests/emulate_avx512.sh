#!/usr/bin/env bash
# Runs a test program on an emulated CPU with AVX-512, for machines that have none. Prints its output and exits with
# its status, or with 125 if the emulator fails. The guest has the program and its libraries, and no other files.
#
#   tests/emulate_avx512.sh build/release/bin/ops_tests --gtest_filter='*avx512'
#
# On Debian it needs: bochs bochs-term bochsbios vgabios isolinux syslinux-common xorriso cpio busybox-static
#   GUEST_KERNEL   an x86-64 Linux kernel, such as linux-image-cloud-amd64's (default: the newest in /boot)
#   GUEST_TIMEOUT  the seconds to allow (default: 1200)
set -euo pipefail

fail() {
  echo "error: $*" >&2
  exit 125
}

if [[ $# -eq 0 ]]; then
  echo "usage: $0 PROGRAM [ARGUMENT]..." >&2
  exit 2
fi
program=$1
shift
kernel=${GUEST_KERNEL:-$(printf '%s\n' /boot/vmlinuz-* | sort -V | tail -n 1)}
[[ -x $program ]] || fail "$program is not a program"
[[ -r $kernel ]] || fail "there is no kernel at $kernel; set GUEST_KERNEL"
for tool in bochs busybox cpio xorriso; do
  command -v $tool > /dev/null || fail "$tool is not installed; the top of $0 lists the packages"
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root
mkdir -p "$root"/{bin,dev,lib,lib64,proc,tmp} "$work/disc"

cp "$(command -v busybox)" "$root/bin/busybox"
cp "$program" "$root/program"
for library in $(ldd "$program" | awk '$2 == "=>" { print $3 }'); do cp "$library" "$root/lib"; done
cp /lib64/ld-linux-x86-64.so.2 "$root/lib64"
[[ $# -eq 0 ]] || arguments=$(printf "'%s' " "${@//\'/\'\\\'\'}")

# The first serial port has the kernel's messages, the second the program's output, the third its status.
cat > "$root/init" << END
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
stty -F /dev/ttyS1 raw 115200
if grep -q avx512vl /proc/cpuinfo; then
  LD_LIBRARY_PATH=/lib GTEST_COLOR=no /program ${arguments:-} > /dev/ttyS1 2>&1
  echo \$? > /dev/ttyS2
else
  echo "the guest kernel did not enable AVX-512"
fi
poweroff -f
END
chmod +x "$root/init"
(cd "$root" && find . | cpio --quiet -o -H newc > "$work/disc/initrd")

# Linux turns AVX off if it sees the sizes that Bochs reports for the compacted forms of XSAVE.
cp "$kernel" "$work/disc/kernel"
cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 "$work/disc"
echo "default kernel initrd=initrd console=ttyS0,115200 quiet mitigations=off cryptomgr.notests" \
  "clearcpuid=xsaves,xsavec,pku" > "$work/disc/isolinux.cfg"
xorriso -report_about sorry -as mkisofs -o "$work/disc.iso" -b isolinux.bin -no-emul-boot -boot-load-size 4 \
  -boot-info-table "$work/disc" 2> "$work/xorriso.log" || fail "$(cat "$work/xorriso.log")"

cd "$work"
cat > bochsrc << END
cpu: model=corei7_skylake_x, ips=100000000
megs: 1024
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/vgabios/vgabios.bin
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console
com2: enabled=1, mode=file, dev=output
com3: enabled=1, mode=file, dev=status
display_library: term
speaker: enabled=0
sound: driver=dummy
log: bochs.log
panic: action=fatal
END
touch console output status
# Debian's build starts in its debugger, and always ends with a failure status.
printf 'continue\nquit\n' > commands
TERM=dumb timeout --foreground -s KILL "${GUEST_TIMEOUT:-1200}" bochs -q -f bochsrc -rc commands \
  < /dev/null > screen 2>&1 || true

cat output
if [[ ! -s status ]]; then
  tail -n 20 screen bochs.log console >&2 || true
  fail "the program did not finish in the emulator"
fi
exit "$(tr -d '\r\n' < status)"
