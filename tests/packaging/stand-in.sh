# shellcheck shell=bash
# Builds the Flatpak with no access to Flathub: a runtime and an SDK made of the installed Debian
# packages stand in for GNOME's, and the modules' sources come from Debian's source packages.

stand_in=test.standin

# Like GNOME's, the stand-in lacks the libraries that the manifest has modules for.
platform_packages=(
  libadwaita-1-0 libgtksourceview-5-0 libjson-glib-1.0-0 libzstd1 liblzma5 zlib1g libglib2.0-bin libcurl4
  libc-bin bash dash coreutils adwaita-icon-theme librsvg2-common fonts-dejavu-core
)
sdk_packages=(
  libadwaita-1-dev libgtksourceview-5-dev libjson-glib-dev libzstd-dev liblzma-dev zlib1g-dev libcurl4-openssl-dev
  gcc libc6-dev make m4 meson ninja-build pkgconf gettext gawk sed grep findutils diffutils
  desktop-file-utils appstream-util
)
provided_by_modules='^(libelf-dev|libdw-dev|libdw1|libiberty-dev|libyajl.*|libtraceevent.*)(:.*)?$'

# The Debian release whose sources have the manifest's versions.
source_suite=trixie

list_with_dependencies() {
  apt-cache depends --recurse --installed --important "$@" | grep -v '^[ <]' | sort -u |
    while read -r package; do
      if is_installed "$package"; then echo "$package"; fi
    done | grep -vE "$provided_by_modules"
}

# Usage: export_runtime REPOSITORY NAME PACKAGE...
export_runtime() {
  local repository=$1 name=$2 tree=$1.tree loader
  shift 2

  mkdir -p "$tree/files" "$tree/usr/etc"
  list_with_dependencies "$@" | xargs dpkg --listfiles | sed -E 's|^/usr/|/|; s|^/||' |
    grep -E '^(s?bin|lib(64|exec)?|include|share)/' | grep -vE '^share/(doc|info|locale|man)/' |
    sort -u >"$tree.list"
  # Some listed files are absent on systems that leave out documentation.
  tar -C /usr --create --no-recursion --ignore-failed-read -T "$tree.list" 2>/dev/null |
    tar -C "$tree/usr" --extract

  # What the packages' install scripts would have made, and what Flatpak expects of a runtime.
  cp -a /etc/alternatives /etc/fonts "$tree/usr/etc"
  touch "$tree/usr/etc/ld.so.conf"
  cp -a /usr/share/mime "$tree/usr/share"
  cp /usr/sbin/ldconfig /usr/libexec/flatpak-xdg-utils/flatpak-spawn "$tree/usr/bin"
  cp -P /usr/bin/{cc,awk} "$tree/usr/bin"
  for loader in /usr/lib/*/gdk-pixbuf-2.0/*/loaders.cache; do
    cp "$loader" "$tree$loader"
  done
  glib-compile-schemas "$tree/usr/share/glib-2.0/schemas"
  chmod -R a-s "$tree/usr"

  cat >"$tree/metadata" <<EOF
[Runtime]
name=$name
runtime=$stand_in.Platform/$(flatpak --default-arch)/1
sdk=$stand_in.Sdk/$(flatpak --default-arch)/1
EOF
  flatpak build-export --runtime --disable-fsync "$repository" "$tree" 1 >/dev/null
  rm -r "$tree" "$tree.list"
}

# Usage: install_stand_in WORK_DIRECTORY
install_stand_in() {
  local repository=$1/runtimes

  ostree init --repo="$repository" --mode=bare-user-only
  export_runtime "$repository" $stand_in.Platform "${platform_packages[@]}"
  export_runtime "$repository" $stand_in.Sdk "${platform_packages[@]}" "${sdk_packages[@]}"
  flatpak --user remote-add --no-gpg-verify stand-in "$repository"
  flatpak --user install --noninteractive stand-in $stand_in.Platform $stand_in.Sdk >/dev/null
  flatpak --user remote-modify --disable stand-in
  rm -r "$repository"
}

# Usage: fetch_sources DIRECTORY PACKAGE...
# Uses this system's Debian mirror, and leaves its apt set-up alone.
fetch_sources() {
  local directory=$1
  shift
  local options=(
    -qq -o Dir::Etc::SourceList="$directory/apt.list" -o Dir::Etc::SourceParts=/dev/null
    -o Dir::State::Lists="$directory/lists" -o Dir::Cache="$directory/lists"
    -o APT::Sandbox::User="$(id -un)"
  )

  mkdir -p "$directory/lists/partial"
  echo "deb-src $(find_debian_mirror) $source_suite main" >"$directory/apt.list"
  apt-get "${options[@]}" update
  (cd "$directory" && apt-get "${options[@]}" source --tar-only "$@" >/dev/null)
}

# Usage: write_stand_in_manifest MANIFEST SOURCE_DIRECTORY
# Prints the manifest with the stand-in as its runtime, and local files of the same names and
# versions as its sources. Debian repacks some of them, so their checksums are not compared.
write_stand_in_manifest() {
  local manifest=$1 file

  for file in "$2"/*.orig.tar.*; do
    [[ $file == *.asc ]] || sha256sum "$file"
  done | jq --raw-input '{sha256: .[:64], path: .[66:]}' | jq --slurp \
    --arg stand_in $stand_in --arg root "$(dirname "$manifest")/.." \
    --argjson manifest "$(flatpak-builder --show-manifest "$manifest")" '
      def release: capture("(?<name>[a-z]+)[-_/](archive/refs/tags/v?)?(?<version>[0-9.]+)\\.(orig\\.)?tar\\.[a-z0-9]+$");
      . as $files
      | $manifest + {runtime: "\($stand_in).Platform", sdk: "\($stand_in).Sdk", "runtime-version": "1"}
      | .modules[].sources[] |=
          if .type == "dir" then .path = $root
          elif .type == "patch" then .path = "\($root)/flatpak/\(.path)"
          else (.url | release) as $wanted
            | del(.url) + (($files | map(select(.path | release == $wanted)) | first) // error("no source for \($wanted)"))
          end'
}
