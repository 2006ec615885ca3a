# shellcheck shell=bash
# shellcheck disable=SC2154 # harness.sh sets the variables.
# How soon other profilers' files give an answer, beside the tools that made them.

flamegraph=/usr/share/perl5/Devel/NYTProf/flamegraph.pl

# Usage: reading_row WORK PEER_NAME TARGET
reading_row() {
  row "$1" "$2: $(seconds peer), $(megabytes peer)" \
    "$(seconds stoker), $(megabytes stoker), $(compare wall '%.1f× faster' "\$1 / \$2" peer stoker)" "$3"
}

report_functions() {
  measure stoker "$stoker" report "$@" --view functions --limit 20 --format json
}

count_samply_samples() {
  jq '[.threads[].samples | if .weight then .weight[] else .length end] | add' samply.json
}

bench_read_perf() {
  need perf
  perf record -q -e cpu-clock -F 1000 --call-graph dwarf -o perf.data -- "$programs/cpu_tree" "$(scaled 10)" >/dev/null
  for _ in $(rounds); do
    measure peer perf report -i perf.data --stdio --no-children
    report_functions perf.data --metric samples
    if command -v samply >/dev/null; then
      measure samply samply import --save-only -o samply.json perf.data
    fi
  done
  check_equal "the number of samples" "$(jq .total stoker.out)" "$(count_perf_samples)"
  reading_row "a DWARF \`perf.data\` of \`cpu_tree 10\`, with names" "perf report" "≥ 6×"
  if [[ -f samply.cost ]]; then
    check_equal "the number of samples" "$(jq .total stoker.out)" "$(count_samply_samples)"
    row "the same" "samply, without names: $(seconds samply)" "$(compare wall '%.1f× faster' "\$1 / \$2" samply stoker)" ""
  fi
}

bench_read_folded() {
  need "$flamegraph"
  "$programs/make_folded" "$(scaled 1.1)" >big.folded 2>/dev/null
  for _ in $(rounds); do
    measure peer perl "$flamegraph" big.folded
    measure stoker "$stoker" export big.folded --format svg
  done
  check_equal "the total" "$(total big.folded samples)" "$(grep -oE '<title>all \([0-9,]+' peer.out | tr -dc 0-9)"
  reading_row "100 MB of folded stacks to SVG" flamegraph.pl "≥ 20×, less memory"
}

bench_read_pprof() {
  need go
  "$programs/make_folded" "$(scaled 1.1)" 2>/dev/null | "$stoker" export - --format pprof -o big.pprof
  for _ in $(rounds); do
    measure peer go tool pprof -top -nodecount 20 big.pprof
    report_functions big.pprof
  done
  check_equal "the total" "$(jq .total stoker.out)" "$(grep -oE 'of [0-9]+ total' peer.out | tr -dc 0-9)"
  reading_row "the same data as pprof" "go tool pprof -top" "≥ 8×, less memory"
}

bench_read_heaptrack() {
  need heaptrack
  heaptrack -o recording "$programs/alloc_churn" "$(scaled 2)" &>/dev/null
  for _ in $(rounds); do
    measure peer heaptrack_print recording.*
    report_functions recording.* --metric alloc-count
  done
  check_equal "the number of allocations" "$(jq .total stoker.out)" "$(count_heaptrack_allocations peer.out)"
  reading_row "a heaptrack file of 20 million allocations" heaptrack_print "≥ 2×"
}
