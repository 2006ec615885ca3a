#!/bin/bash
# Holds the agent to its lists of symbols. Every import must be in glibc 2.17, where it binds to the
# oldest version of the symbol, so check that before you add one.
set -euo pipefail
export LC_ALL=C

agent=${1-$STK_TEST_BUILD_ROOT/src/agent/libstoker-agent.so}

# The lists are for x86-64. On aarch64, glibc began with 2.17.
versions=
if readelf --file-header "$agent" | grep -q AArch64; then
  versions='s/@+GLIBC_2\.(2\.5|3\.2|15)$/@@GLIBC_2.17/'
fi

listed() { find "$STK_TEST_SOURCE_ROOT/src/agent" -name "$1" -exec sed -E "$versions" {} + | sort -u; }
symbols() { nm --dynamic --extern-only --format=just-symbols "$1" "$agent" | sort -u; }

n=0
expect_nothing() {
  n=$((n + 1))
  if [[ -z $2 ]]; then
    echo "ok $n - $1"
  else
    echo "not ok $n - $1: $(xargs <<<"$2")"
  fi
}

echo 1..4
expect_nothing "imports are allowed and have no version" \
  "$(comm -23 <(symbols --undefined-only) <(listed imports.txt))"
expect_nothing "exports are those listed" \
  "$(comm -3 <(symbols --defined-only | grep -v '^GLIBC_') <(listed exports.txt))"
expect_nothing "it needs only parts of libc" \
  "$(readelf --dynamic "$agent" | grep NEEDED | grep -vE 'lib(dl.so.2|pthread.so.0)' || true)"
expect_nothing "its thread-local variables take little of each stack" \
  "$(readelf --segments --wide "$agent" | while read -r type _ _ _ _ size _; do
    if [[ $type == TLS ]] && ((size > 1024)); then echo "$((size)) bytes"; fi
  done)"
