# shellcheck shell=bash
# Debian's arm64 packages, unpacked into folders of their own: to build against, and as the guest's
# root. The system's apt set-up and its installed packages are left alone.

# Usage: unpack_packages DIRECTORY SUITE PACKAGE...
# With their dependencies. Nothing is configured, since that would run the packages' scripts.
unpack_packages() {
  local tree=$1 suite=$2 state=$1.apt package folder link
  shift 2
  local options=(
    -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
    -o Dir::Etc::SourceList="$state/apt.list" -o Dir::Etc::SourceParts=/dev/null
    -o Dir::State::Lists="$state/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$state"
    -o Debug::NoLocking=true
  )

  [[ $(cat "$state/unpacked" 2>/dev/null) != "$suite $*" ]] || return 0
  mkdir -p "$state"/{lists,archives}/partial
  echo "deb $(find_debian_mirror) $suite main" >"$state/apt.list"
  apt-get "${options[@]}" update
  apt-get "${options[@]}" install --download-only --no-install-recommends "$@" >/dev/null

  for folder in bin lib sbin; do
    mkdir -p "$tree/usr/$folder"
    ln -sfn usr/$folder "$tree/$folder"
  done
  for package in "$state"/archives/*.deb; do
    [[ -f $package.unpacked ]] || dpkg-deb --fsys-tarfile "$package" |
      tar -C "$tree" --extract --keep-directory-symlink --exclude=./usr/share/{doc,locale,man}
    touch "$package.unpacked"
  done

  # The linker would follow an absolute link out of the tree.
  find "$tree/usr/lib" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$tree$(readlink "$link")" "$link"
  done
  echo "$suite $*" >"$state/unpacked"
}
