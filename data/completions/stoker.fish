# Commands and options come from stoker's own --help.

function __stoker_commands
    LC_ALL=C stoker --help | string replace -rf '^  ([a-z]+)  +(.*)' '$1\t$2'
end

function __stoker_options
    LC_ALL=C stoker (commandline -opc)[2] --help 2>/dev/null |
        string replace -rf '^  (?:-., )?(-[a-zA-Z-]+)\S*(?: [A-Z]+)?  +(.*)' '$1\t$2'
end

function __stoker_in_target
    contains -- -- (commandline -opc); and __fish_seen_subcommand_from record locks
end

function __stoker_target
    set -l words (commandline -opc) (commandline -ct)
    set -e words[1..(contains -i -- -- $words)]
    complete -C (string join ' ' -- $words)
end

set -l after '__fish_seen_subcommand_from'

complete -c stoker -n __fish_use_subcommand -a '(__stoker_commands)'
complete -c stoker -n __stoker_in_target -f -a '(__stoker_target)'
complete -c stoker -n 'not __fish_use_subcommand; and not __stoker_in_target; and string match -q -- "-*" (commandline -ct)' \
    -a '(__stoker_options)'

complete -c stoker -n "$after report export diff" -l metric -x -a '(stoker report --list-metrics)'
complete -c stoker -n "$after report" -l view -x -a 'summary functions tree threads processes waits heap cross-thread locks marks'
complete -c stoker -n "$after record" -l collect -x -a 'cpu wall heap locks marks kernel-locks'
complete -c stoker -n "$after record" -l heap-interval -x -a 'auto exact'
complete -c stoker -n "$after record" -l pid -x -a '(__fish_complete_pids)'
complete -c stoker -n "$after export" -l format -x -a 'folded pprof firefox speedscope syscap svg stoker'
complete -c stoker -n "$after check" -l format -x -a 'text json'
complete -c stoker -n "$after report diff" -l format -x -a 'text json csv'
complete -c stoker -n "$after report" -l format -x -a markdown
complete -c stoker -n "$after report" -l fail-on -x -a 'any cpu wait lock leak growth peak churn cross-thread frame'
