# Writes the manual page. Run after help.awk.

function roff(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	while (sub(/`/, "\\fB", text))
		sub(/`/, "\\fR", text)
	return "\\&" text
}

BEGIN {
	print ".TH LOOPSCOPE 1 \"\" \"loopscope " version "\" \"User Commands\""
	print ".nh\n.ad l\n.SH NAME"
	print "loopscope \\- tell what blocks the event loop of a Node.js process"
}

kind == "usage" && previous != "usage" {
	print command ? ".SH \"LOOPSCOPE " toupper(command) "\"" : ".SH SYNOPSIS"
}
kind == "usage" { print "\\fB" roff(meaning) "\\fR\n.br" }
kind == "blank" && previous == "usage" && !command { print ".SH DESCRIPTION" }
kind ~ /heading|text/ && previous != "text" { print ".PP" }
kind == "option" {
	print ".TP\n\\fB" roff((letter ? letter ", " : "") flag) "\\fR" (value ? " \\fI" value "\\fR" : "")
}
kind == "entry" { print ".TP\n\\fB" roff(term) "\\fR" }
kind ~ /option|entry|more|heading|text/ && meaning != "" { print roff(meaning) }

END {
	print ".SH \"SEE ALSO\""
	print "The full manual is in \\fIshare/doc/loopscope\\fR, under the prefix that loopscope"
	print "is installed in."
}
