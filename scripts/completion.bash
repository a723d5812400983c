# shellcheck shell=bash
# Bash completion for llama-bracket. Commands, options and probes come from its --help, so they cannot go stale.

_llama_bracket() {
  local tool=${1/#\~/$HOME} word=$2 before=$3 command=${COMP_WORDS[1]} choices='' chosen='' kinds
  COMPREPLY=()
  # What follows -- is the server's.
  [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]] || return 0

  if ((COMP_CWORD == 1)); then
    choices="--help --version $("$tool" --help | sed -n '/^Subcommands/I,$ s/^  \([a-z][a-z]*\) .*/\1/p')"
  elif [[ $before == -o || $before == --output ]]; then
    choices=$("$tool" "$command" --help | sed -n 's/.*\(text, md, .*\)/\1/p' | sed 's/,\| or / /g')
  elif [[ $before == --checks ]]; then
    [[ $word != *,* ]] || chosen=${word%,*},
    choices=$("$tool" "$command" --help | sed -n 's/.*Exactly these of: //p' | tr -d ,)
  elif [[ $before == --* ]] && kinds=$("$tool" "$command" --help 2>/dev/null | grep -- " $before KIND "); then
    choices=$(grep -oE '[a-z]+ \(default\)(, [a-z]+)* or [a-z]+' <<<"$kinds" | sed 's/ (default)\|,\| or / /g')
  elif [[ $word == -* ]]; then
    choices=$("$tool" "$command" --help 2>/dev/null | grep -oE '^ +(-[a-z], *)?--[a-z-]+' | grep -oE -- '--[a-z-]+')
  elif [[ $before == run && $COMP_CWORD == 2 ]]; then
    choices=$("$tool" run --help | sed -n 's/.*or one of //p' | tr -d ,)
    compopt -o plusdirs 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -f -X '!*.y?(a)ml' -- "$word")
  elif [[ $before == model && $COMP_CWORD == 2 ]]; then
    choices='random mtp'
  fi
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -P "$chosen" -W "$choices" -- "${word##*,}")
}

complete -o default -F _llama_bracket llama-bracket
