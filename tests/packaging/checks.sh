# shellcheck shell=bash
# What every way of installing Stoker has to pass.

app_id=org.stoker.Stoker

as_user() {
  if ((EUID == 0)); then
    setpriv --reuid=65534 --regid=65534 --clear-groups "$@"
  else
    "$@"
  fi
}

# Usage: assert_all_kinds CAPTURE STOKER...
# The capture is one of the example program.
assert_all_kinds() {
  local capture=$1 pair
  shift

  for pair in cpu:checksum off-cpu:wait_for_database leaked-bytes:remember_query lock-blame:rebuild_index; do
    assert_contains "$("$@" export "$capture" --format folded --metric "${pair%:*}")" "${pair#*:}"
  done
}

# Usage: eventually COMMAND...
eventually() {
  local deadline=$((SECONDS + 45))

  until "$@" &>/dev/null; do
    ((SECONDS < deadline)) || fail "Timed out waiting for: $*"
    sleep 0.2
  done
}

find_window() {
  xdotool search --onlyvisible --name "$1"
}

call_window() {
  gdbus call --session --dest $app_id --object-path "/${app_id//./\/}${1:+/window/$1}" \
    --method "org.gtk.Actions.$2" "${@:3}"
}

# The window can save only what it has loaded.
can_save() {
  [[ $(call_window "$1" Describe save-as) == '((true,'* ]]
}

# Usage: assert_window_shows WINDOW_NUMBER FILE_NAME
assert_window_shows() {
  eventually find_window "$2"
  eventually can_save "$1"
}

app_has_quit() {
  ! gdbus call --session --dest org.freedesktop.DBus --object-path / \
    --method org.freedesktop.DBus.GetNameOwner $app_id
}

quit_app() {
  call_window '' Activate quit '[]' '{}' >/dev/null
  eventually app_has_quit
}

# Usage: enter_desktop_session SCRIPT [ARG...]
# Runs the script anew with a display and a session bus of its own.
enter_desktop_session() {
  [[ -z ${STK_TEST_SESSION-} ]] || return 0
  export STK_TEST_SESSION=1 LC_ALL=C.UTF-8 GSK_RENDERER=cairo GTK_A11Y=none GIO_USE_VFS=local DEBUGINFOD_URLS=
  unset WAYLAND_DISPLAY
  xvfb-run -a -s '-screen 0 1400x900x24' dbus-run-session -- "$@"
  exit
}
