# Takes apart the --help of each command, one after the other, for manual.awk and completion.awk.
# Sets `command` ("" for the main job) and the `kind` of each line:
#   usage, blank, heading, text
#   option   with `letter`, `flag`, `value` and `meaning`
#   entry    a row of a list, with `term` and `meaning`
#   more     the rest of the last `meaning`

function trimmed(text) {
	sub(/^ +/, "", text)
	return text
}

# Takes off `meaning`, and returns, what `pattern` matches at its start.
function take(pattern,    taken) {
	if (!match(meaning, pattern))
		return ""
	taken = substr(meaning, 1, RLENGTH)
	meaning = trimmed(substr(meaning, RLENGTH + 1))
	sub(/,? *$/, "", taken)
	return taken
}

{
	previous = kind
	meaning = trimmed($0)
	if (/^Usage: loopscope/) {
		kind = "usage"
		command = $3 ~ /^[a-z]/ ? $3 : ""
		take("^Usage:")
	} else if (previous == "usage" && /^ /) {
		kind = "usage"
	} else if (/^  (-[A-Za-z],|   ) --[a-z]/) {
		kind = "option"
		letter = take("^-[A-Za-z],")
		flag = take("^--[a-z0-9-]+")
		value = index($0, flag " " meaning) ? take("^[][A-Z:=_|]+( |$)") : ""
	} else if (/^  [^ ]+  /) {
		kind = "entry"
		term = take("^[^ ]+")
	} else if (/^   / && previous ~ /option|entry|more/) {
		kind = "more"
	} else {
		kind = !NF ? "blank" : /:$/ && previous == "blank" ? "heading" : "text"
	}
}
