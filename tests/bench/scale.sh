# shellcheck shell=bash
# shellcheck disable=SC2154 # harness.sh sets the variables.
# shellcheck disable=SC2016 # Formulas are awk's, and backquotes Markdown's.
# Large inputs, and how costs grow with them. make-profile.c describes the generated profile.

changes=(first-range next-range focus drop hide fold-recursion invert)

# FORMAT SCALE METRIC [VALUE OF A SAMPLE]. Formats that spell out every stack get fewer samples.
growth_formats=(
  "stoker 0.3 samples"
  "syscap 0.03 samples"
  "perf-data 0.03 samples"
  "perf-script 0.01 samples"
  "heaptrack 0.1 alloc-count"
  "pprof 0.1 samples"
  "gperftools-cpu 0.03 samples"
  "gperftools-heap 0.01 alloc-count"
  "firefox 0.1 samples"
  "gecko 0.1 samples"
  "speedscope 0.03 samples"
  "cpuprofile 0.1 samples"
  "heapprofile 0.3 leaked-bytes"
  "trace-events 0.03 wall 1000"
  "folded 0.1 samples"
)

# Usage: make_profile NAME FORMAT SCALE
# Writes NAME.profile, and leaves its numbers for "printed NAME-made".
make_profile() {
  if [[ $2 == pprof ]]; then
    # Without threads: with a row for each thread and stack, the file would grow fifty times.
    "$programs/make-profile" folded "$(scaled "$3")" | "$stoker" export - --format pprof
  else
    "$programs/make-profile" "$2" "$(scaled "$3")"
  fi >"$1.profile" 2>"$1-made.out"
}

join_by_commas() {
  awk '{ printf "%s%s", (NR > 1 ? ", " : ""), $0 }'
}

# Usage: milliseconds NAME [COLUMN]
milliseconds() {
  calculate "$(least "$1" "${2:-wall}") * 1000" '%.0f ms'
}

# Usage: list_changes NAME
list_changes() {
  for step in "${changes[@]}"; do
    echo "$step $(milliseconds "$1-$step")"
  done | join_by_commas
}

# Usage: list_growth COLUMN NAME...
# How many times large-NAME costs what small-NAME does, the worst first.
list_growth() {
  local column=$1 name
  shift

  for name in "$@"; do
    echo "$name $(calculate "$(least "large-$name" "$column") / $(least "small-$name" "$column")" %.1f)×"
  done | sort -k2 -gr
}

# Usage: growth_rows WHAT NAME...
growth_rows() {
  row "ten times the input, $1: time" "" "$(list_growth wall "${@:2}" | join_by_commas)" "≤ 12×"
  row "the same: the most that memory grows" "" "$(list_growth memory "${@:2}" | sed -n 1p)" "≤ 12×"
}

bench_unwind() {
  for _ in $(rounds); do
    measure both "$build_root/tests/unwind/bench-unwind"
    printed both stoker_ns >>stoker.cost
    printed both unw_backtrace_ns >>peer.cost
  done
  row "$(printed both frames) frames unwound in the agent" "\`unw_backtrace\`: $(least peer cpu) ns" \
    "$(least stoker cpu) ns, $(compare cpu '%.1f× faster' '$1 / $2' peer stoker)" faster
}

bench_scale_window() {
  local window=$build_root/tests/app/bench-window stretches
  need "$window" Xvfb xdotool
  cp "$here/make-profile.c" generated.c
  make_profile large stoker 1
  for _ in $(rounds); do
    measure_steps large "$window" large.profile
  done

  # bench-window gives the main thread's longest stretch as a step's CPU time.
  stretches=$(for step in $(steps large); do echo "$(milliseconds "large-$step" cpu) ($step)"; done | sort -gr)
  row "10 million samples, a million stacks, 1,000 threads: the window’s first picture" "" \
    "$(compare wall '%.2f s' '$1' large-open), $(megabytes large-open)" "≤ 3 s, < 1 GB"
  row "the same: from a change to the window’s new flame graph" "" "$(list_changes large)" "≤ 150 ms"
  row "the same, and every view: the main thread’s longest stretches" "" \
    "$(sed -n 1,3p <<<"$stretches" | join_by_commas)" "≤ 16 ms"
}

bench_scale_queries() {
  local queries

  make_profile small stoker 0.1
  make_profile large stoker 1
  for _ in $(rounds); do
    measure_steps small "$programs/bench-queries" small.profile
    measure_steps large "$programs/bench-queries" large.profile
  done
  mapfile -t queries < <(steps large)
  row "10 million samples, without the window: a new flame graph" "" "$(list_changes large)" "≤ 150 ms"
  growth_rows "each query" "${queries[@]}"
}

bench_scale_formats() {
  local entry format size metric value which

  for entry in "${growth_formats[@]}"; do
    read -r format size metric value <<<"$entry"
    make_profile small "$format" "$size / 10"
    make_profile large "$format" "$size"
    for _ in $(rounds); do
      for which in small large; do
        measure "$which-$format" "$stoker" report $which.profile --view functions --metric "$metric" --limit 1 --format json
        check_equal "the total of $format" "$(jq .total "$which-$format.out")" \
          "$(($(printed $which-made samples) * ${value:-1}))"
      done
    done
  done
  growth_rows "each format" "${growth_formats[@]%% *}"
}

bench_scale_heap() {
  record recording --collect heap --heap-interval exact -- "$programs/alloc_churn" "$(scaled 10)"
  for _ in $(rounds); do
    measure stoker "$stoker" report recording.stoker
  done
  check_close "the number of allocations" "$(total recording.stoker alloc-count)" "$(printed recording allocations)" 0 10
  row 'the summary of an exact recording of `alloc_churn 10`, 100 million allocations' "" \
    "$(seconds stoker), $(megabytes stoker)" "< 4 GB"
}

# Usage: list_totals NAME
list_totals() {
  jq -c '[.metrics[] | select(.name != "blocked") | .total]' "$1.out"
}

bench_scale_hour() {
  local end

  need redis-server redis-benchmark
  timeout 300 "$stoker" record -o redis.stoker -- redis-server --port 0 --unixsocket "$PWD/socket" \
    --save '' &>redis.log &
  timeout 60 sh -c 'until test -S socket; do sleep 0.1; done'
  end=$((SECONDS + $(calculate "30 * $scale" %d)))
  while
    timeout 60 redis-benchmark -s socket -q -n "$(calculate "20000 * $scale" %d)" -r 100000 -c 20 -d 100 \
      -t set,get,lpush,lpop,sadd,hset,zadd &>load.log
    ((SECONDS < end))
  do :; done
  timeout 60 redis-cli -s socket shutdown nosave
  wait $!

  "$programs/repeat-capture" redis.stoker "$(scaled 3600)" >hour.stoker 2>made.out
  measure full "$stoker" report hour.stoker --format json --detail 100000
  for _ in $(rounds); do
    measure stoker "$stoker" report hour.stoker --format json
    measure cut "$stoker" export hour.stoker --from "$(scaled 1800)" --to "$(scaled 1830)" -o cut.stoker
  done
  check_equal "the totals" "$(list_totals stoker)" "$(list_totals full)"
  row "the summary of an hour of Redis under load, $(calculate "$(printed made events) / 1e6" %.0f) million events" \
    "with all detail: $(seconds full), $(megabytes full)" "$(seconds stoker), $(megabytes stoker)" "< 5 s, < 1 GB"
  row "the same: 30 s cut out of it" "" "$(seconds cut), $(megabytes cut)" ""
}
