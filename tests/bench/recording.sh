# shellcheck shell=bash
# shellcheck disable=SC2154 # harness.sh sets the variables.
# What recording costs: the CPU time of target and recorder together, against the plain run.

jemalloc=/usr/lib/$(uname -m)-linux-gnu/libjemalloc.so.2
perf_record=(perf record -q -e cpu-clock -F 1000 --call-graph dwarf -z -o perf.data --)

record() {
  local name=$1
  shift
  measure "$name" "$stoker" record -o "$name.stoker" "$@"
}

# The program's output has its operation count and a checksum.
check_same_work() {
  local name

  for name in "$@"; do
    grep -qxF -f plain.out "$name.out" || fail "The program printed something else under $name"
  done
}

count_perf_samples() {
  perf report -i perf.data --stats 2>/dev/null | awk '$1 == "SAMPLE" { print $3; exit }'
}

count_heaptrack_allocations() {
  awk '/^calls to allocation functions:/ { print $5 }' "$1"
}

# Usage: record_both_ways COMMAND...
record_both_ways() {
  for _ in $(rounds); do
    measure_as_user plain "$@"
    measure_as_user stoker "$stoker" record -o stoker.stoker -- "$@"
    measure_as_user no-perf "$programs/deny-perf" "$stoker" record -o no-perf.stoker -- "$@"
  done
  check_same_work stoker no-perf
}

# The recorder's part is measured against the program in the same run, so it has little noise.
describe_cost() {
  local part

  part=$(awk '{ own += $5; all += $1 } END { printf "%.0f %%", 100 * own / (all - own) }' "$1.cost")
  echo "$(ratio cpu "$1" plain), recorder $part"
}

# Usage: row_both_ways WORK PEER TARGET
row_both_ways() {
  local name

  for name in stoker no-perf; do
    check_close "the CPU time under $name" "$(total "$name.stoker" cpu) / 1e9" \
      "$(tail -n 1 "$name.cost" | awk '{ print $1 - $5 }')" 25 0.05
  done
  row "$1" "$2 (one run)" "$(describe_cost stoker); without perf $(describe_cost no-perf)" "$3"
}

# Usage: compare_with_perf WORK TARGET COMMAND...
compare_with_perf() {
  local work=$1 target=$2
  shift 2

  need perf
  record_both_ways "$@"
  measure perf perf record -q -e cpu-clock -F 1000 --call-graph dwarf --switch-events -z -o perf.data -- "$@"
  check_same_work perf
  row_both_ways "$work" "perf, CPU and switches: $(calculate "$(least perf cpu) / $(least plain cpu)" %.2f×)" "$target"
}

# Usage: compare_with_jemalloc WORK TARGET COMMAND...
compare_with_jemalloc() {
  local work=$1 target=$2
  shift 2

  record_both_ways "$@"
  measure_as_user jemalloc env LD_PRELOAD="$jemalloc" "$@"
  measure_as_user jemalloc-prof env LD_PRELOAD="$jemalloc" MALLOC_CONF=prof:true,prof_final:true "$@"
  check_same_work jemalloc-prof
  row_both_ways "$work" \
    "jemalloc prof, heap alone: $(calculate "$(least jemalloc-prof cpu) / $(least jemalloc cpu)" %.2f×)" "$target"
}

bench_work_cpu() {
  compare_with_perf "\`cpu_tree 3\`" "≤ 1.04×" "$programs/cpu_tree" "$(scaled 3)"
}

bench_work_churn() {
  need "$jemalloc"
  compare_with_jemalloc "\`alloc_churn 4\`" "≤ 1.10×" "$programs/alloc_churn" "$(scaled 4)"
  check_close "the number of allocations" "$(total stoker.stoker alloc-count)" "$(printed plain allocations)" 15
}

# Usage: compare_with_heaptrack WORK TARGET COMMAND...
compare_with_heaptrack() {
  local work=$1 target=$2
  shift 2

  for _ in $(rounds); do
    measure plain "$@"
    record stoker -- "$@"
  done
  measure heaptrack heaptrack -o peer "$@"
  heaptrack_print -p0 -a0 -T0 peer.* >peer-report
  check_same_work heaptrack stoker
  check_close "the number of allocations" "$(total stoker.stoker alloc-count)" \
    "$(count_heaptrack_allocations peer-report)" 15 "${sampling_slack:-0}"
  row "$work" "heaptrack: $(calculate "$(least heaptrack cpu) / $(least plain cpu)" '%.1f×') (one run)" \
    "$(ratio cpu stoker plain)" "$target"
}

bench_record_python() {
  need heaptrack /usr/bin/python3
  export PYTHONMALLOC=malloc PYTHONHASHSEED=0
  # A script's blocks are sampled from the start, and each sample stands for thousands.
  local sampling_slack=400000
  jq -n '[range(2000) | {id: ., name: "user \(.)", tags: [range(5) | "tag \(.)"], score: (. / 7)}]' >records.json
  compare_with_heaptrack "default recording of Python on JSON, \`PYTHONMALLOC=malloc\`" "≤ 1.12×" \
    /usr/bin/python3 -c "import json; text = open('records.json').read(); \
print(sum(len(json.dumps(json.loads(text))) for _ in range(1 + int($(scaled 500)))))"
}

# Usage: compare_with_python_peers KIND FUNCTION METRIC
# The peers are those on the PATH; conda-forge has both. memray brings its own interpreter, so its
# ratio is to that one's plain run.
compare_with_python_peers() {
  local script=("$(dirname "${BASH_SOURCE[0]}")/workloads/script_work.py" "$1" "$(scaled 5)")
  local python=${STK_TEST_PYTHON:-/usr/bin/python3} peers=() memray_python

  for _ in $(rounds); do
    measure plain "$python" "${script[@]}"
    record stoker -- "$python" "${script[@]}"
    if command -v py-spy >/dev/null; then
      # It ends with an error if the program's end takes it by surprise.
      measure py-spy sh -c '"$@"; true' - py-spy record -r 250 -f raw -o peer -- "$python" "${script[@]}"
    fi
  done
  check_same_work stoker
  "$stoker" export stoker.stoker --format folded --metric "$3" -o stacks
  grep -q ";$2" stacks || fail "No stack has $2"

  if command -v py-spy >/dev/null; then
    peers+=("py-spy, CPU alone: $(ratio cpu py-spy plain);")
  fi
  if command -v memray >/dev/null; then
    memray_python=$(dirname "$(command -v memray)")/python3
    measure memray-plain "$memray_python" "${script[@]}"
    measure memray memray run -q --trace-python-allocators -o peer.bin "${script[@]}"
    peers+=("memray, every object: $(calculate "$(least memray cpu) / $(least memray-plain cpu)" '%.1f×') (one run)")
  fi
  row "default recording of \`script_work.py $1 5\`" "${peers[*]:-none is installed}" \
    "$(ratio cpu stoker plain)" "≤ 1.15×"
}

bench_record_python_calls() {
  compare_with_python_peers calls fibonacci cpu
}

bench_record_python_allocations() {
  compare_with_python_peers allocations allocations alloc-bytes
}

bench_record_node() {
  need node
  if (($(node -p 'parseInt(process.versions.node)') < 20)); then
    echo "record_node: skipped, as Stoker reads Node 20 and later" >&2
    exit 77
  fi
  local script=("$(dirname "${BASH_SOURCE[0]}")/workloads/script_work.js" "$(scaled 5)")

  for _ in $(rounds); do
    measure plain node "${script[@]}"
    measure cpu-prof node --cpu-prof --cpu-prof-name=peer.cpuprofile "${script[@]}"
    record stoker -- node "${script[@]}"
  done
  check_same_work stoker cpu-prof
  "$stoker" export stoker.stoker --format folded -o stacks
  grep -q ';handleRequest' stacks || fail "No stack has handleRequest"
  row "default recording of Node, \`script_work.js 5\`" "\`--cpu-prof\`, CPU alone: $(ratio cpu cpu-prof plain)" \
    "$(ratio cpu stoker plain)" "≤ 1.15×"
}

sample_heap() {
  local program=("$programs/alloc_churn" "$(scaled 5)" "$1")

  for _ in $(rounds); do
    measure plain "${program[@]}"
    record stoker --collect heap -- "${program[@]}"
    measure jemalloc env LD_PRELOAD="$jemalloc" "${program[@]}"
    measure jemalloc-prof env LD_PRELOAD="$jemalloc" MALLOC_CONF=prof:true,prof_final:true "${program[@]}"
  done
  check_same_work stoker jemalloc-prof
  check_close "the bytes allocated" "$(total stoker.stoker alloc-bytes)" "$(printed plain bytes)" 10 1e6
  row "heap alone, \`auto\`, \`alloc_churn 5 $1\`" "jemalloc prof: $(ratio cpu jemalloc-prof jemalloc)" \
    "$(ratio cpu stoker plain)" "≤ 1.06×"
}

bench_heap_sampled_1_thread() {
  need "$jemalloc"
  sample_heap 1
}

bench_heap_sampled_4_threads() {
  need "$jemalloc"
  sample_heap 4
}

record_heap_exactly() {
  local program=("$programs/alloc_churn" "$(scaled 0.5)" "$1") pairs

  for _ in $(rounds); do
    measure plain "${program[@]}"
    measure heaptrack heaptrack -o peer "${program[@]}"
    record stoker --collect heap --heap-interval exact -- "${program[@]}"
  done
  heaptrack_print -p0 -a0 -T0 peer.* >peer-report
  pairs=$(printed plain allocations)
  check_same_work heaptrack stoker
  check_close "the number of allocations" "$(total stoker.stoker alloc-count)" \
    "$(count_heaptrack_allocations peer-report)" 0 10
  # shellcheck disable=SC2016 # The formula is awk's.
  row "heap, \`exact\`, \`alloc_churn 0.5 $1\`: cost of a pair" "heaptrack: $(added_ns heaptrack plain "$pairs")" \
    "$(added_ns stoker plain "$pairs"), $(compare cpu '%.2f of that' '($1 - $3) / ($2 - $3)' stoker heaptrack plain)" "≤ 0.25"
  row "the same: bytes on disk for an allocation" "$(calculate "$(stat -c %s peer.*) / $pairs" %.2f)" \
    "$(calculate "$(stat -c %s stoker.stoker) / $pairs" %.2f)" "no more"
}

bench_heap_exact_1_thread() {
  need heaptrack
  record_heap_exactly 1
}

bench_heap_exact_4_threads() {
  need heaptrack
  record_heap_exactly 4
}

bench_heap_any_size() {
  record stoker --collect heap --heap-interval exact -- "$programs/alloc_churn" "$(scaled 1)" 1 any
  check_close "the number of allocations" "$(total stoker.stoker alloc-count)" "$(printed stoker allocations)" 0 10
  row "heap, \`exact\`, \`alloc_churn 1 1 any\`: peak memory" "heaptrack needs over 8 GB; not run" "$(megabytes stoker)" "< 200 MB"
}

bench_lock_uncontended() {
  local program=("$programs/lock_mix" "$(scaled 1)" uncontended)

  for _ in $(rounds); do
    measure plain "${program[@]}"
    record stoker --collect locks -- "${program[@]}"
  done
  check_same_work stoker
  check_equal "the waiting" "$(total stoker.stoker lock-wait)" 0
  row "an uncontended lock and unlock" "" "$(added_ns stoker plain "$(printed plain locks)")" "≤ +3 ns"
}

# By luck the threads take turns or collide, so the least of the runs says little here.
bench_lock_contended() {
  local program=("$programs/lock_mix" "$(scaled 0.5)" contended)

  for _ in $(rounds 8); do
    measure plain "${program[@]}"
    record stoker --collect locks -- "${program[@]}"
  done
  check_same_work stoker
  check_close "the blame" "$(total stoker.stoker lock-blame)" "$(total stoker.stoker lock-wait)" 1
  row "4 threads on one mutex: mean elapsed time of $((runs * 8)) runs" "" \
    "$(calculate "$(mean stoker wall) / $(mean plain wall)" %.2f×)" "≤ 1.15×"
}

bench_many_threads() {
  for _ in $(rounds); do
    measure all "$stoker" record -o all.stoker -- "$programs/measure" target.cost "$programs/many_threads" "$(scaled 5)"
    check_equal "the number of interrupted sleeps" "$(printed all interrupted)" 0
  done
  row "default recording of 1,000 threads, 10,000 wake-ups a second: the recorder’s share of a core" "" \
    "$(compare cpu '%.2f' "(\$1 - \$2) / $(least target wall)" all target)" "< 0.25"
}

bench_start_up() {
  need perf
  for _ in $(rounds); do
    measure perf "${perf_record[@]}" true
    record stoker -- true
  done
  row "recording \`true\`" "perf: $(seconds perf)" "$(seconds stoker), $(compare wall '%.0f× sooner' "\$1 / \$2" perf stoker)" "≤ 0.1 s"
}

# Usage: time_from_exit NAME
# Turns the ends of NAME-target and NAME-report into the wall time of NAME.
time_from_exit() {
  paste <(values "$1-target" end) <(values "$1-report" end) | awk '{ print 0, $2 - $1 }' >"$1.cost"
}

bench_first_report() {
  need perf
  local program=("$programs/cpu_tree" "$(scaled 10)") name

  for _ in $(rounds); do
    measure perf-record "${perf_record[@]}" "$programs/measure" perf-target.cost "${program[@]}"
    measure perf-report perf report -i perf.data --stdio --no-children
    record stoker-record -- "$programs/measure" stoker-target.cost "${program[@]}"
    measure stoker-report "$stoker" report stoker-record.stoker --view functions
  done
  for name in perf stoker; do
    grep -q spin_leaf "$name-report.out" || fail "The report of $name lacks the hot function"
  done
  time_from_exit perf
  time_from_exit stoker
  row "from the exit of \`cpu_tree 10\` to a named report" "perf: $(seconds perf)" \
    "$(seconds stoker), $(compare wall '%.1f× sooner' "\$1 / \$2" perf stoker)" "≥ 15×"
  row "the same: bytes on disk for a sample" "perf -z: $(calculate "$(stat -c %s perf.data) / $(count_perf_samples)" %.0f)" \
    "$(calculate "$(stat -c %s stoker-record.stoker) / $(total stoker-record.stoker samples)" %.1f)" "≤ 16"
}
