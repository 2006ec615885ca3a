# shellcheck shell=bash
# For tests in bash: run_tests runs each function named test_NAME in an empty folder, stops it at
# its first failing command, and prints TAP.

# shellcheck disable=SC2034 # For the tests.
build_root=${STK_TEST_BUILD_ROOT-} source_root=${STK_TEST_SOURCE_ROOT-$source_root}

fail() {
  echo "$*" >&2
  exit 1
}

skip() {
  echo "$*" >"$skip_reason"
  exit 0
}

require() {
  command -v "$1" >/dev/null || skip "$1 is not installed"
}

# Usage: assert_equal ACTUAL EXPECTED
assert_equal() {
  [[ $1 == "$2" ]] || fail "Got '$1' instead of '$2'"
}

# Usage: assert_contains TEXT PART
assert_contains() {
  [[ $1 == *"$2"* ]] || fail "No '$2' in: $1"
}

# Usage: run_tests SUITE [NAME...]
run_tests() {
  local suite=$1 names=("${@:2}") name scratch number=0 n_failed=0

  ((${#names[@]})) || mapfile -t names < <(sed -nE 's/^test_(\w+)\(\).*/\1/p' "$0")
  echo "1..${#names[@]}"
  for name in "${names[@]}"; do
    scratch=$(mktemp -d)
    chmod 755 "$scratch"
    skip_reason=$scratch/.skipped
    ((++number))
    # In the background, because bash ignores set -e within a condition.
    (
      set -euo pipefail
      cd "$scratch"
      "test_$name" >&2
    ) &
    if ! wait $!; then
      ((++n_failed))
      echo "not ok $number /$suite/$name"
    elif [[ -f $skip_reason ]]; then
      echo "ok $number /$suite/$name # SKIP $(<"$skip_reason")"
    else
      echo "ok $number /$suite/$name"
    fi
    rm -rf "$scratch"
  done
  ((n_failed == 0))
}
