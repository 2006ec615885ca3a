# shellcheck shell=bash
# Completion for stoker. Commands and options come from its own --help.

_stoker_values() {
  case $1,$2 in
    *,--metric) "${COMP_WORDS[0]}" report --list-metrics ;;
    *,--view) echo summary functions tree threads processes waits heap cross-thread locks marks ;;
    *,--collect) echo cpu wall heap locks marks kernel-locks ;;
    *,--heap-interval) echo auto exact ;;
    export,--format) echo folded pprof firefox speedscope syscap svg stoker ;;
    check,--format) echo text json ;;
    report,--format) echo text json csv markdown ;;
    report,--fail-on) echo any cpu wait lock leak growth peak churn cross-thread frame ;;
    *,--format) echo text json csv ;;
  esac
}

_stoker() {
  local word=$2 previous=$3 command=${COMP_WORDS[1]} choices i

  for ((i = 2; i < COMP_CWORD; i++)); do
    if [[ ${COMP_WORDS[i]} == -- && $command == @(record|locks) ]]; then
      if declare -F _command_offset >/dev/null; then
        _command_offset $((i + 1))
      elif ((COMP_CWORD == i + 1)); then
        mapfile -t COMPREPLY < <(compgen -c -- "$word")
      fi
      return
    fi
  done

  # Bash makes three words of --option=value.
  [[ $word == = ]] && word=
  [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}

  if ((COMP_CWORD == 1)); then
    choices=$(LC_ALL=C "$1" --help | sed -nE 's/^  ([a-z]+)  .*/\1/p')
  elif [[ $word == -* ]]; then
    choices=$(LC_ALL=C "$1" "$command" --help 2>/dev/null | grep -E '^ +-' | grep -oE -- '--[a-z-]+')
  else
    choices=$(_stoker_values "$command" "$previous")
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _stoker stoker
