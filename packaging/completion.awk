# Writes the tables that completion.bash reads. Run after help.awk.
# A key is a command ("main" for the main job), or a command and a flag.

function set(table, key, words) {
	printf "%s[%s]+='%s '\n", table, key, words
}

BEGIN {
	print "# Bash completion for loopscope. The tables were made from its --help."
	print "declare -gA _loopscope_words=() _loopscope_values=()"
}

{ key = command ? command : "main" }

kind == "usage" && previous != "usage" && command { set("_loopscope_words", "main", command) }

# What is left of a usage without its flags and their values are the operands.
kind == "usage" && previous != "usage" {
	gsub(/ \[?--?[a-z-]+ [A-Z]+/, "", meaning)
	set("_loopscope_values", key, meaning ~ /PID/ ? "PID" : "FILE")
}

kind == "option" {
	set("_loopscope_words", key, flag)
	if (!value)
		next
	if (match(meaning, /([a-z0-9-]+, )+[a-z0-9-]+ or [a-z0-9-]+ \(/)) {
		value = substr(meaning, RSTART, RLENGTH - 2)
		gsub(/,| or/, "", value)
	}
	set("_loopscope_values", key flag, value)
	if (letter)
		set("_loopscope_values", key letter, value)
}
