#include "userspace/cli/commands.h"

#include "userspace/cli/privileges.h"

#define LOOKING (NEED_READ_FILES | NEED_READ_PROCESSES)

const struct command commands[] = {
	{ "ps", "list the Node.js processes", ps_command, LOOKING },
	{ "top", "watch them all live, with their workers", top_command, LOOKING | NEED_BPF },
	{ "dump", "print the JavaScript stacks, now", dump_command, LOOKING },
	{ "threads", "show every thread, and why CPU is high", threads_command,
	  LOOKING | NEEDS_OUTPUT },
	{ "heap", "show what fills the heap, what grows and who holds it", heap_command,
	  LOOKING | NEED_BPF | NEEDS_OUTPUT },
	{ "doctor", "tell which engines will work here, and what is missing", doctor_command,
	  NEEDS_ANY_ENGINE },
	{ "record", "write all that happens to a folder, for later", record_command,
	  NEEDS_ANY_ENGINE | NEED_WRITE_FILES | NEED_PROGRAM },
	{ "agent", "record every Node.js process of a cgroup, a tree or the host", agent_command,
	  NEEDS_ANY_ENGINE | NEED_WRITE_FILES },
	{ "report", "analyse a recording", report_command, NEED_READ_FILES | NEEDS_OUTPUT },
	{ "requests", "list a recording's slowest and failed requests", requests_command,
	  NEED_READ_FILES },
	{ "trace", "tell why one request of a recording was slow", trace_command, NEED_READ_FILES },
	{ "compare", "show what changed between two runs", compare_command,
	  NEED_READ_FILES | NEEDS_OUTPUT },
	{ "serve", "browse the recordings of many instances", serve_command, NEED_READ_FILES },
	{ 0 },
};
