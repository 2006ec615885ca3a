# shellcheck shell=bash
# What recording a virtual machine costs. These take too long to run as tests.

bench_record_java() {
  need javac
  local scenes i
  local options=(-nowarn -proc:none -encoding UTF-8 -d classes)

  scenes=$(dirname "${BASH_SOURCE[0]}")/../runtimes/programs/Scenes.java
  mkdir sources
  for ((i = 0; i < $(calculate "1 + $(scaled 150)" %d); i++)); do
    sed "s/Scenes/Scenes$i/g" "$scenes" >"sources/Scenes$i.java"
  done

  for _ in $(rounds); do
    measure plain javac "${options[@]}" sources/*
    cat classes/* | cksum >plain.sum
    measure jfr javac -J-XX:StartFlightRecording=filename=peer.jfr,settings=profile "${options[@]}" sources/*
    record stoker -- javac "${options[@]}" sources/*
  done
  cat classes/* | cksum | cmp -s - plain.sum || fail "javac wrote other classes under Stoker"
  row "default recording of \`javac\` on 150 files" "Flight Recorder: $(ratio cpu jfr plain)" \
    "$(ratio cpu stoker plain)" "≤ 1.15×"
}
