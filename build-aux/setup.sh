# shellcheck shell=bash
# What the scripts here share: the Debian packages that Stoker needs, getting them, and building.

# shellcheck disable=SC2034 # The scripts that source this file use the lists.
build_packages=(
  gcc libc6-dev meson ninja-build pkg-config gettext
  libglib2.0-dev libjson-glib-dev libyajl-dev libzstd-dev zlib1g-dev liblzma-dev
  libdw-dev libelf-dev libdeflate-dev libiberty-dev libtraceevent-dev libzydis-dev libcapstone-dev
  libcurl4-openssl-dev
  libgtk-4-dev libadwaita-1-dev libgtksourceview-5-dev adwaita-icon-theme librsvg2-common
)

# shellcheck disable=SC2034
test_packages=(
  # Linters and validators
  clang-format clang-tidy shellcheck jq desktop-file-utils appstream flatpak-builder
  fish zsh libglib2.0-bin
  # Tools that build the programs under test
  g++ clang gcc-aarch64-linux-gnu libc6-dev-arm64-cross
  binutils lld mold dwz elfutils xz-utils libc6-dbg libdebuginfod1
  # Programs to profile, and peers to compare with
  ruby php-cli
  git python3 libpython3.11 sqlite3 redis-server libjemalloc-dev libtcmalloc-minimal4 libunwind-dev
  libsysprof-4-dev linux-perf heaptrack golang-go libdevel-nytprof-perl default-jdk-headless
  # A display to drive the window on
  xvfb xauth xdotool dbus fonts-cantarell shared-mime-info
)

# These often come from their own installers.
command -v node >/dev/null || test_packages+=(nodejs)
command -v rustc >/dev/null || test_packages+=(rustc)

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    echo "There is no sudo here. As root, run: $*" >&2
    return 1
  fi
}

is_installed() {
  [[ $(dpkg-query -W -f ' ${db:Status-Status} ' "$1" 2>/dev/null) == *" installed "* ]]
}

# Usage: install_packages PACKAGE...
install_packages() {
  local package missing=()

  if ! command -v apt-get >/dev/null; then
    echo "This system has no apt. If the build fails, install what Debian calls:" >&2
    fold -s -w 96 <<<"$*" | sed 's/^/  /' >&2
    return 0
  fi

  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  echo "Installing: ${missing[*]}" >&2
  as_root apt-get -qq update >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

find_debian_mirror() {
  # shellcheck disable=SC2016 # This is apt's own syntax.
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# Usage: install_from_conda PREFIX PACKAGE...
# For what Debian lacks. Fails quietly on a system without micromamba.
install_from_conda() {
  command -v micromamba >/dev/null || return
  [[ -d $1/conda-meta ]] ||
    timeout 300 micromamba create --yes --quiet --prefix "$1" --channel conda-forge "${@:2}" >&2
}

# Prints a folder with the headers and libraries of glibc 2.17.
find_old_sysroot() {
  install_from_conda "$source_root/_build/old-glibc" sysroot_linux-64=2.17 &&
    echo "$source_root/_build/old-glibc/x86_64-conda-linux-gnu/sysroot"
}

# Usage: build DIRECTORY [MESON OPTION...]
# Prints the build's output only if it fails.
build() {
  local directory=$1 log
  shift

  log=$(mktemp)
  if { [[ -f $directory/build.ninja ]] || meson setup "$directory" "$source_root" "$@"; } >"$log" 2>&1 &&
    ninja -C "$directory" >"$log" 2>&1; then
    rm -f "$log"
  else
    grep -v '^\[[0-9]*/[0-9]*\]' "$log" >&2
    rm -f "$log"
    return 1
  fi
}

source_root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
