# shellcheck shell=bash
# In the guest: runs a test program, and prints one line for each of its cases.

# Usage: run_case TITLE COMMAND...
run_case() {
  if timeout 300 "${@:2}" &>/tmp/output && ! grep -aq '^not ok' /tmp/output; then
    echo "ok $1 $(grep -ao '# SKIP.*' /tmp/output)"
  else
    echo "not ok $1"
    grep -av '^# \(random\|Start\|End\)\|^$' /tmp/output | head -n 12 | sed 's/^/    /'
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
    [[ $path =~ ${unfit_cases-^$} ]] || run_case "$path" "$@" -p "$path"
  done
}
