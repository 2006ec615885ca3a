# shellcheck shell=bash
# Runs commands on an emulated aarch64 machine with no network, under one of Debian's kernels.

# shellcheck disable=SC2154 # The script that sources this file sets $work and $source_root.

# In the order of their dependencies. What a kernel has built in is not found, and left out.
guest_modules=(virtio virtio_ring virtio_mmio virtio_blk crc16 crc32c_generic mbcache jbd2 ext4)

# Usage: make_disk IMAGE DIRECTORY
make_disk() {
  rm -f "$1"
  PATH=$PATH:/usr/sbin mke2fs -q -t ext4 -O ^has_journal -d "$2" "$1" 6G >/dev/null
}

make_root_disk() {
  # Python's package would do this as it is installed. Bytecode is the same on every machine.
  python3.11 -m compileall -q -s "$work/root" -p / "$work/root/usr/lib/python3.11"
  make_disk "$work/root.img" "$work/root"
}

# Usage: make_initial_disk DIRECTORY KERNEL_TREE COMMANDS_FILE
make_initial_disk() {
  local tree=$1/initial module file

  mkdir -p "$tree"/{bin,dev,modules,root}
  cp "$work/root/bin/busybox" "$tree/bin"
  install -m 755 "$source_root/tests/aarch64/init" "$tree"
  cp "$3" "$tree/commands"
  echo "$source_root" >"$tree/project"
  for module in "${guest_modules[@]}"; do
    file=$(find "$2/usr/lib/modules" -name "$module.ko*")
    [[ -n $file ]] || continue
    xz --decompress --stdout --force "$file" >"$tree/modules/$module.ko"
    echo "$module.ko" >>"$tree/modules/order"
  done
  (cd "$tree" && find . | cpio --quiet --create --format newc --owner 0:0) >"$1/initial.cpio"
}

# The guest sees the sources and the build where the host has them, since tests know those paths.
# Usage: make_project_disk DIRECTORY
make_project_disk() {
  mkdir "$1/project"
  tar -C "$source_root" --create --exclude='*.[oa]' --exclude='*.p' \
    build-aux data docs src tests "${work#"$source_root"/}/build" | tar -C "$1/project" --extract
  make_disk "$1/project.img" "$1/project"
}

# Usage: run_in_guest KERNEL_TREE SECONDS COMMANDS_FILE OUTPUT_DIRECTORY
# Prints what the commands print, and unpacks what they leave in /out.
run_in_guest() (
  local scratch disk disks=()
  scratch=$(mktemp -d "$work/guest.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT

  [[ $work/root.img -nt $work/root.apt/unpacked ]] || make_root_disk
  make_project_disk "$scratch"
  make_initial_disk "$scratch" "$1" "$3"
  truncate --size 1G "$scratch/out.tar"
  # The kernel names them from the last to the first.
  for disk in "$scratch/out.tar" "$scratch/project.img" "$work/root.img,snapshot=on"; do
    disks+=(-drive "file=$disk,format=raw,cache=unsafe,if=none,id=disk${#disks[@]}"
      -device "virtio-blk-device,drive=disk${#disks[@]}")
  done

  # Time passes by instructions, so that a busy host changes no measurement.
  # The processor signs return addresses, by a cheap algorithm, and has scalable vectors.
  timeout --foreground "$2" qemu-system-aarch64 -machine virt -cpu max,pauth-impdef=on,sve256=on -m 3G -icount shift=1,sleep=off \
    -nodefaults -nic none -display none -serial stdio -no-reboot "${disks[@]}" \
    -kernel "$1"/boot/vmlinuz-* -initrd "$scratch/initial.cpio" \
    -append 'console=ttyAMA0 loglevel=1 panic=-1 mitigations=off cryptomgr.notests' </dev/null |
    sed -u 's/\r$//'
  mkdir -p "$4"
  tar -C "$4" --extract --no-same-owner --file "$scratch/out.tar"
)
