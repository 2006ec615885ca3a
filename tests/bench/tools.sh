# shellcheck shell=bash
# shellcheck disable=SC2154 # harness.sh sets the variables.
# shellcheck disable=SC2016 # The programs of awk and jq have their own variables.
# Fresh files of Valgrind, Python, Java, jemalloc and Go: Stoker must give the total and the top five
# of the tool's own report, sooner, and take about ten times as long for ten times the file.

# Usage: make_program c|py N. Each function calls later ones, and every fiftieth an earlier one too.
make_program() {
  awk -v language="$1" -v n="$2" 'BEGIN {
    srand(1)
    c = language == "c"
    if (c) print "#include <stdlib.h>\nvolatile long sum;\nvoid *volatile kept;"
    for (i = 0; c && i < n; i++) print "void f" i "(int depth);"
    for (i = 0; i < n; i++) {
      work = i < 5 ? 900 * (7 - i) : 1 + int(rand() * 9)
      if (c) printf "void f%d(int depth) { for (int i = 0; i < %d; i++) sum += i; kept = malloc(%d);\n if (depth) {", i, work, 16 * work
      else printf "def f%d(depth):\n for _ in range(%d): pass\n if depth:\n  pass\n", i, work
      for (j = 0; j < 3; j++) {
        callee = j == 0 && i % 50 == 49 ? i - 1 - int(rand() * 40) : i + 1 + int(rand() * 40)
        if (callee < n) printf c ? " f%d(depth - 1);" : "  f%d(depth - 1)\n", callee
      }
      if (c) print " } }"
    }
    if (c) print "int main(void) {"
    for (i = 0; i < n; i++) printf c ? "f%d(1);\n" : "f%d(1)\n", i
    if (c) print "free(kept); }"
  }'
}

build_programs() {
  make_program c 300 >small.c
  make_program c 3000 >large.c
  cc -g small.c -o small
  cc -g large.c -o large
}

# Reads lines of "SELF NAME", and prints the five largest names. jeprof names stripped code in
# libstdc++ after whichever symbol comes before it.
top_five() {
  awk '!/libstdc|GLIBCXX/ { self = $1; $1 = ""; sums[$0] += self } END { for (name in sums) print sums[name] name }' |
    sort -s -k1,1nr -k2 | sed -n 1,5p | paste -sd'|'
}

# Usage: judge_tool WORK METRIC TOTAL_COMMAND ROWS_COMMAND PEER_COMMAND...
# Stoker reads small.profile and large.profile. The two commands read the peer's output.
judge_tool() {
  local work=$1 metric=$2 get_total=$3 get_rows=$4
  shift 4

  for _ in $(rounds); do
    measure peer "$@"
    measure small "$stoker" report small.profile --view functions --metric "$metric" --limit 20 --format json
    report_functions large.profile --metric "$metric"
  done
  check_equal "the total" "$(jq .total stoker.out)" "$("$get_total" <peer.out)"
  check_equal "the top five" "$(jq -r '.rows[] | select(.self > 0) | "\(.self) \(.function)"' stoker.out | top_five)" \
    "$("$get_rows" <peer.out | top_five)"
  row "$work, $(($(stat -c %s large.profile) / 1000)) kB: CPU time" "${1##*/}: $(seconds peer cpu)" \
    "$(seconds stoker cpu), $(compare cpu '%.1f× faster' '$1 / $2' peer stoker)" faster
  row "the same: a file $(($(stat -c %s large.profile) / $(stat -c %s small.profile))) times as large" "" \
    "$(compare cpu '%.1f×' '$1 / $2' stoker small)" "in proportion"
}

annotated_total() { awk '/PROGRAM TOTALS/ { gsub(",", "", $1); print $1 }'; }
annotated_rows() { tr -d , | sed -nE 's/^ *([0-9]+) +[^ ]*:([^ ]+).*/\1 \2/p'; }

# Usage: judge_annotated TOOL PEER OPTION...
judge_annotated() {
  need valgrind
  build_programs
  for size in small large; do
    valgrind -q --tool="$1" "--$1-out-file=$size.profile" "${@:3}" ./$size 2>/dev/null
  done
  judge_tool "${1^}" Ir annotated_total annotated_rows "$2" --auto=no --show-percs=no large.profile
}

bench_read_callgrind() {
  judge_annotated callgrind callgrind_annotate
}

bench_read_cachegrind() {
  judge_annotated cachegrind cg_annotate --cache-sim=no
}

peak_tree() { tr -d , | awk 'match($0, /[0-9]+ \(peak/) { peak = substr($0, RSTART, RLENGTH) + 0 } /^ *[0-9]+ +[0-9]+ +[0-9]/ { is_peak = $1 == peak } is_peak'; }
massif_total() { peak_tree | awk 'NR == 1 { print $4 }'; }
massif_rows() { peak_tree | sed -nE 's/^->[0-9.]+% \(([0-9]+)B\) 0x[0-9A-F]+: ([^ ]+).*/\1 \2/p'; }

bench_read_massif() {
  need valgrind
  build_programs
  for size in small large; do
    valgrind -q --tool=massif --threshold=0 --massif-out-file=$size.profile ./$size
  done
  judge_tool Massif peak-bytes massif_total massif_rows ms_print --threshold=0 large.profile
}

pstats_total() { sed -n 1p; }
pstats_rows() { sed 1d; }

bench_read_cprofile() {
  local report='import pstats, sys
stats = pstats.Stats(sys.argv[1]).sort_stats("calls")
print(stats.total_calls)
for key in stats.fcn_list[:20]: print(stats.stats[key][1], key[2])'

  need /usr/bin/python3
  make_program py 3000 >small.py
  make_program py 30000 >large.py
  for size in small large; do
    /usr/bin/python3 -m cProfile -o $size.profile $size.py
  done
  check_equal "the time in ms" "$(($(total large.profile wall 2>/dev/null) / 1000000))" \
    "$(/usr/bin/python3 -c 'import pstats; print(int(pstats.Stats("large.profile").total_tt * 1000))')"
  judge_tool cProfile calls pstats_total pstats_rows /usr/bin/python3 -c "$report" large.profile
}

jeprof_total() { awk '/^Total:/ { print $2 }'; }
jeprof_rows() { awk 'NF == 6 { print $1, $6 }'; }

bench_read_jemalloc() {
  need jeprof
  build_programs
  for size in small large; do
    MALLOC_CONF=prof:true,prof_final:true,lg_prof_sample:0,prof_prefix:$size LD_PRELOAD=libjemalloc.so.2 ./$size
    mv $size.*.heap $size.profile
  done
  judge_tool jemalloc leaked-bytes jeprof_total jeprof_rows jeprof --text --show_bytes large large.profile
}

jfr_rows() { awk '/stackTrace = \[/ { getline; sub(/^ */, ""); sub(/ +line:.*/, ""); counts[$0]++ } END { for (name in counts) print counts[name], name }'; }
jfr_total() { grep -c '^jdk.ExecutionSample'; }

bench_read_jfr() {
  need java jfr
  cat >Work.java <<'END'
public class Work {
  public static void main(String[] arguments) {
    java.util.TreeMap<String, Integer> counts = new java.util.TreeMap<>();
    for (long end = System.nanoTime() + 3_000_000_000L, i = 0; System.nanoTime() < end; i++)
      counts.merge(String.format("%x", i % 50000), 1, Integer::sum);
  }
}
END
  java -XX:StartFlightRecording=filename=one.jfr,settings=profile Work.java >/dev/null
  # Chunks stand alone, so recordings can be joined.
  for _ in 1 2 3; do cat one.jfr; done >small.profile
  for _ in $(seq 10); do cat small.profile; done >large.profile
  ln -s large.profile large.jfr
  judge_tool "a flight recording" samples jfr_total jfr_rows jfr print --events ExecutionSample --stack-depth 1 large.jfr
}

go_total() { sed -nE 's/^Showing nodes.* of ([0-9]+) total/\1/p'; }
go_rows() { awk '$2 ~ /%$/ && $1 > 0 && $1 != "flat" { print $1, $6 }'; }

bench_read_go_text() {
  need go
  cat >main.go <<'END'
package main

import ("os"; "runtime"; "runtime/pprof"; "strconv")

var kept [][]byte

//go:noinline
func left(path int) { if path == 1 { kept = append(kept, make([]byte, 64)) } else if path%2 == 0 { left(path / 2) } else { right(path / 2) } }
//go:noinline
func right(path int) { if path == 1 { kept = append(kept, make([]byte, 128)) } else if path%2 == 0 { left(path / 2) } else { right(path / 2) } }

func main() {
	n, _ := strconv.Atoi(os.Args[1])
	kept = make([][]byte, 0, n)
	runtime.MemProfileRate = 1
	for i := 1; i <= n; i++ { left(i) }
	runtime.GC()
	pprof.Lookup("heap").WriteTo(os.Stdout, 1)
	runtime.KeepAlive(kept)
}
END
  go build -o program main.go
  ./program 2000 >small.profile
  ./program 17000 >large.profile
  judge_tool "Go's heap profile as text" leaked-count go_total go_rows go tool pprof -top -nodefraction=0 -sample_index=inuse_objects program large.profile
}
