# shellcheck shell=bash disable=SC2154 # completion.awk puts the tables before this

# Prints the completions of $2 as a value of the kind $1: a list of choices, or a word of the help.
_loopscope_value() {
	case $1 in
	'PID ') compgen -W "$("${COMP_WORDS[0]}" ps 2>/dev/null | awk '$1 + 0 { print $1 }')" -- "$2" ;;
	'DIR ' | 'FOLDER ') compgen -d -- "$2" ;;
	'FILE ') compgen -f -- "$2" ;;
	[a-z]*) compgen -W "$1" -- "$2" ;;
	esac
}

_loopscope() {
	local word=$2 previous=$3 command=main kind i

	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			if declare -F _command_offset >/dev/null; then
				_command_offset $((i + 1))
			elif ((COMP_CWORD == i + 1)); then
				mapfile -t COMPREPLY < <(compgen -c -- "$word")
			else
				mapfile -t COMPREPLY < <(compgen -f -- "$word")
			fi
			return
		fi
	done
	# Bash splits --flag=value into three words.
	[[ $word == = ]] && word=
	[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
	if ((COMP_CWORD > 1)) && [[ ${COMP_WORDS[1]} == [a-z]* && ${_loopscope_words[${COMP_WORDS[1]}]-} ]]; then
		command=${COMP_WORDS[1]}
	fi
	if [[ $previous == -* && ${_loopscope_values[$command$previous]-} ]]; then
		kind=${_loopscope_values[$command$previous]}
	elif [[ $word == -* ]] || [[ $COMP_CWORD == 1 && $word != [0-9]* ]]; then
		mapfile -t COMPREPLY < <(compgen -W "${_loopscope_words[$command]}" -- "$word")
		return
	else
		kind=${_loopscope_values[$command]}
	fi
	# A choice is no folder, even if one has its name.
	[[ $kind == [a-z]* ]] && compopt +o filenames 2>/dev/null
	mapfile -t COMPREPLY < <(_loopscope_value "$kind" "$word")
}

complete -o filenames -F _loopscope loopscope
