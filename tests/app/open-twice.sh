#!/bin/bash
# Usage: open-twice.sh STOKER_APP
# Needs a display and a session bus. Succeeds if a second call hands its file to the first.
set -euo pipefail

id=org.stoker.Stoker
path=/org/stoker/Stoker

wait_for_flame_graph() {
  until gdbus call --session --dest $id --object-path "$path/window/$1" \
    --method org.gtk.Actions.Describe view 2>&1 | grep -q flame; do
    kill -0 "$first"
    sleep 0.05
  done
}

echo 'a 1' >one.folded
echo 'b 1' >'two files.folded'

"$1" one.folded &
first=$!
wait_for_flame_graph 1
"$1" 'two files.folded'
wait_for_flame_graph 2

gdbus call --session --dest $id --object-path $path --method org.gtk.Actions.Activate quit '[]' '{}' ||
  true
wait "$first"
