# shellcheck shell=bash
# Measuring commands and comparing what they cost. A benchmark is a function named bench_NAME that
# runs in an empty folder, measures its contenders in each of "rounds", and prints "row"s.

build_root=${STK_TEST_BUILD_ROOT:?names the build folder}
stoker=$build_root/src/cli/stoker
programs=$build_root/tests/bench
scale=1
runs=5

# The columns that the measure program writes.
declare -A columns=([cpu]=1 [wall]=2 [memory]=3 [end]=4 [own]=5)

calculate() {
  awk "BEGIN { printf \"${2:-%.10g}\", $1 }"
}

scaled() {
  calculate "$1 * $scale"
}

# Usage: rounds [FACTOR]
rounds() {
  seq $((runs * ${1:-1}))
}

fail() {
  echo "$*" >&2
  exit 1
}

# Usage: measure NAME COMMAND...
# Leaves a line in NAME.cost for each run, and the last run's output in NAME.out.
measure() {
  local name=$1
  shift
  timeout 1200 "$programs/measure" "$name.cost" "$@" >"$name.out" 2>"$name.err" </dev/null ||
    fail "$* failed: $(tail -n 5 "$name.err")"
}

# Usage: measure_as_user NAME COMMAND...
measure_as_user() {
  local name=$1 launcher=()
  shift

  if ((EUID == 0)); then
    chmod a+x ..
    chown 65534 .
    launcher=(setpriv --reuid=65534 --regid=65534 --clear-groups)
  fi
  measure "$name" "${launcher[@]}" "$@"
}

# Usage: measure_steps NAME COMMAND...
# For a command that prints "STEP CPU WALL MEMORY" for each of its steps. Adds each to NAME-STEP.cost.
measure_steps() {
  measure "$@"
  awk -v name="$1" '{ print $2, $3, $4 >>(name "-" $1 ".cost") }' "$1.out"
}

# Usage: steps NAME
steps() {
  cut -d' ' -f1 "$1.out"
}

# Usage: values NAME COLUMN
values() {
  cut -d' ' -f"${columns[$2]}" "$1.cost"
}

# Noise only ever adds, so the least of the runs is the best estimate.
least() {
  values "$1" "$2" | sort -g | head -n 1
}

mean() {
  values "$1" "$2" | awk '{ sum += $1 } END { print sum / NR }'
}

# Usage: compare COLUMN FORMAT FORMULA NAME...
# Prints the formula, in which $1, $2… are the names' least values; and in brackets its range over
# the rounds, each computed from that round's values.
compare() {
  local column=$1 format=$2 formula=$3 name files=() best=()
  shift 3

  for name in "$@"; do
    values "$name" "$column" >"$name.column"
    files+=("$name.column")
    best+=("$(least "$name" "$column")")
  done
  { echo "${best[*]}" && paste "${files[@]}"; } | awk "
    { value = $formula }
    NR == 1 { best = value; next }
    NR == 2 || value < low { low = value }
    NR == 2 || value > high { high = value }
    END { printf \"$format [${format%%[^%+.0-9f]*}, ${format%%[^%+.0-9f]*}]\", best, low, high }"
}

# Usage: ratio COLUMN NUMERATOR DENOMINATOR
ratio() {
  # shellcheck disable=SC2016 # The formula is awk's.
  compare "$1" '%.2f×' '$1 / $2' "$2" "$3"
}

# Usage: added_ns NAME BASE N_OPERATIONS
added_ns() {
  compare cpu '%+.1f ns' "(\$1 - \$2) * 1e9 / $3" "$1" "$2"
}

seconds() {
  calculate "$(least "$1" "${2:-wall}")" '%.3g s'
}

megabytes() {
  calculate "$(least "$1" memory) * 1024 / 1e6" '%.0f MB'
}

# Usage: printed NAME KEY
# The number after "KEY=" in what the command printed.
printed() {
  grep -aoE "\b$2=[0-9.]+" "$1.out" | head -n 1 | cut -d= -f2
}

# Usage: total FILE METRIC
total() {
  "$stoker" report "$1" --view functions --metric "$2" --limit 1 --format json | jq .total
}

# Usage: check_close WHAT ACTUAL EXPECTED PERCENT [SLACK]
check_close() {
  [[ $(calculate "(($2) - ($3)) ^ 2 <= (($3) * $4 / 100 + ${5:-0}) ^ 2") == 1 ]] ||
    fail "The answers differ: $1 is $2, not within $4 % of $3"
}

# Usage: check_equal WHAT ACTUAL EXPECTED
check_equal() {
  [[ $2 == "$3" && -n $2 ]] || fail "The answers differ: $1 is $2, not $3"
}

# Usage: need PROGRAM_OR_FILE...
# Ends the benchmark, saying why, if a peer is missing.
need() {
  local peer

  for peer in "$@"; do
    if ! command -v "$peer" >/dev/null && [[ ! -e $peer ]]; then
      echo "${FUNCNAME[1]#bench_}: skipped, as $peer is not installed" >&2
      exit 77
    fi
  done
}

# Usage: row WORK PEER STOKER TARGET
row() {
  printf '| %s | %s | %s | %s |\n' "$@"
}
