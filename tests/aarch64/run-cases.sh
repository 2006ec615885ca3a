# shellcheck shell=bash
# In the guest: runs a test program, and prints one line for each of its cases.

# There, the sanitizer's own leak check walks the whole address space, which takes minutes.
export ASAN_OPTIONS=detect_leaks=0

# Prints why the case is left out, or fails.
find_skip_reason() {
  local pattern reason

  while read -r pattern reason; do
    [[ $pattern != /* || ! $1 =~ ^($pattern)$ ]] || { echo "$reason" && return; }
  done <tests/aarch64/skipped-cases
  false
}

# Usage: run_case TITLE COMMAND...
run_case() {
  local reason start=$SECONDS

  [[ $1 =~ ${chosen_cases-} ]] || return 0
  if [[ $1 != "${chosen_cases-}" ]] && reason=$(find_skip_reason "$1"); then
    echo "ok $1 # SKIP $reason"
  elif timeout 30 "${@:2}" &>/tmp/output && ! grep -aq '^not ok' /tmp/output; then
    echo "ok $1 $(grep -ao '# SKIP.*' /tmp/output || echo "# $((SECONDS - start)) s")"
  else
    echo "not ok $1"
    grep -av '^# \(random\|Start\|End\)\|^Bail out\|^$' /tmp/output | tail -n 12 | sed 's/^/    /'
  fi 2>/dev/null
}

# Usage: run_cases NAME COMMAND...
run_cases() {
  local name=$1 path
  shift

  if [[ " $* " != *" --tap "* ]]; then
    run_case "$name" "$@"
    return
  fi
  for path in $("$@" -l | grep -ao '/[^ ]*$'); do
    run_case "$path" "$@" -p "$path"
  done
}
