#include "userspace/cli/commands.h"

const struct command commands[] = {
	{ "ps", "list the Node.js processes", ps_command },
	{ "dump", "print the JavaScript stacks, now", dump_command },
	{ "threads", "show every thread, and why CPU is high", threads_command },
	{ "doctor", "tell which engines will work here, and what is missing", doctor_command },
	{ "record", "write all that happens to a folder, for later", record_command },
	{ "report", "analyse a recording", report_command },
	{ "compare", "show what changed between two runs", compare_command },
	{ 0 },
};
