# shellcheck shell=bash
# shellcheck disable=SC2154 # harness.sh and recording.sh set the variables.
# What a default recording costs on the kinds of work that people record, and at ten times the size.

# Usage: compare_pattern WORK TARGET KIND COUNT
compare_pattern() {
  compare_with_perf "$1" "$2" "$programs/patterns" "$3" "$(scaled "$4")"
}

bench_work_compiler() {
  local source=$here/../../src

  cc -E -D_GNU_SOURCE -I"$source" "$source/arch/x86-64/instructions.c" -o input.i
  compare_with_perf "ten runs of \`cc -O2 -g\` on 500 lines" "≤ 1.10×" \
    sh -c "for i in \$(seq $(calculate "int(9.5 * $scale) + 1")); do cc -O2 -g -S input.i -o - | cksum; done"
}

bench_work_go() {
  need go
  local root sources

  root=$(go env GOROOT)
  mapfile -t sources < <(go list -f '{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}' go/types | grep .)
  go list -export -deps -f '{{if .Export}}packagefile {{.ImportPath}}={{.Export}}{{end}}' go/types >imports
  compare_with_perf "Go's compiler on \`go/types\`" "≤ 1.15×" sh -c '"$@" && cksum <types.a' - \
    "$root"/pkg/tool/*/compile -importcfg imports -p go/types -std -o types.a "${sources[@]}"
}

bench_work_sqlite() {
  need sqlite3
  compare_with_perf "\`sqlite3\`: fill, index and join a table" "" sqlite3 :memory: "
    create table t as select value id, value * 7919 % 100003 k, printf('row %d', value) name
      from generate_series(1, $(scaled 1.5e6));
    create index by_key on t (k);
    select count(*), sum(length(b.name)) from t a join t b on b.k = a.id"
}

bench_work_redis() {
  need redis-server redis-benchmark
  # shellcheck disable=SC2016 # The inner shell expands these.
  compare_with_perf "Redis and 50 clients on a Unix socket" "" sh -c '
    redis-server --port 0 --unixsocket "socket-$$" --save "" >/dev/null &
    until redis-cli -s "socket-$$" ping >/dev/null 2>&1; do sleep 0.01; done
    redis-benchmark -s "socket-$$" -n "$1" -t set,get,lpush -q >/dev/null
    redis-cli -s "socket-$$" llen mylist && redis-cli -s "socket-$$" shutdown && wait' - "$(calculate "1 + $(scaled 1e5)" %d)"
}

bench_work_shell() {
  seq 1000 >numbers
  # shellcheck disable=SC2016 # The inner shell expands these.
  compare_with_perf "a \`bash\` loop that runs \`wc\` and \`basename\` 500 times" "" bash -c \
    'for i in $(seq "$1"); do echo "$(basename "/a/$i") $(wc -l <numbers)"; done | cksum' - "$(calculate "1 + $(scaled 500)" %d)"
}

bench_work_processes() {
  compare_pattern "2,000 runs of \`/bin/true\`" "≤ 1.4×" processes 2000
}

bench_work_requests() {
  compare_pattern "a thread for each 0.6 ms request" "≤ 1.10×" requests 3000
}

bench_work_ping_pong() {
  compare_pattern "pipe ping-pong between two CPUs" "≤ 1.15×" ping-pong 60000
}

bench_work_ping_pong_1_cpu() {
  compare_pattern "pipe ping-pong on one CPU" "≤ 1.15×" ping-pong-1-cpu 200000
}

bench_work_queue() {
  compare_pattern "a queue between 32 threads" "≤ 1.2×" queue 300000
}

bench_work_deep() {
  need "$jemalloc"
  compare_with_jemalloc "allocating 10,000 frames deep" "≤ 1.3×" "$programs/patterns" deep "$(scaled 3e6)"
}

bench_work_locks() {
  compare_pattern "100,000 locks, each contended once" "≤ 2×" locks 100000
}

# Usage: overhead_share NAME
overhead_share() {
  "$stoker" report "$1.stoker" --view functions --metric cpu --limit 0 --format json |
    jq -r '100 * ([.. | objects | select(.function? == "[stoker overhead]") | .self] | add // 0) / .total' |
    xargs printf '%.1f %%'
}

bench_work_gtk() {
  need gtk4-widget-factory xvfb-run
  local -x GSK_RENDERER=cairo GTK_A11Y=none GSETTINGS_BACKEND=memory HOME=$PWD XDG_CACHE_HOME=$PWD XDG_RUNTIME_DIR=$PWD
  local command=(record --duration "$(scaled 5)")
  # The program dies of the signal that ends the recording.
  local display=(xvfb-run -a sh -c '"$@"; [ $? = 143 ]' -)

  # The first start fills the caches of fonts.
  xvfb-run -a sh -c 'timeout 2 gtk4-widget-factory; true' &>/dev/null
  measure first "${display[@]}" "$stoker" "${command[@]}" -o first.stoker -- gtk4-widget-factory
  measure stoker "${display[@]}" "$stoker" "${command[@]}" -o stoker.stoker -- gtk4-widget-factory
  measure no-perf "${display[@]}" "$programs/deny-perf" "$stoker" "${command[@]}" -o no-perf.stoker -- gtk4-widget-factory
  row "the first 5 s of \`gtk4-widget-factory\`: the share of \`[stoker overhead]\`" "" \
    "$(overhead_share stoker); without perf $(overhead_share no-perf); the first time $(overhead_share first)" "≤ 4 %"
}

# Each count's recording is whole: no budget thins it.
bench_growth_of_recorder() {
  local -A counts=([locks]=10000 [stacks]=10000 [threads]=1000 [processes]=200 [mappings]=6000 [plugins]=300)
  local kind factor cells=()

  for kind in locks stacks threads processes mappings plugins; do
    for factor in 1 10; do
      record "$kind-$factor" --budget none --heap-interval exact -- \
        "$programs/patterns" "$kind" "$(scaled "${counts[$kind]} * $factor")" "$programs/plugin.so"
    done
    cells+=("$(scaled "${counts[$kind]} * 10") $kind $(calculate "$(least "$kind-10" own) / $(least "$kind-1" own)" %.1f×),")
  done
  cells[-1]=${cells[-1]%,}
  row "ten times as many: the recorder’s CPU time" "" "${cells[*]}" "≤ 12×"
}
