#include "userspace/target/thread.h"

#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/file.h"
#include "core/process_files.h"

#define SYSCALL_ARGUMENT_CNT 6

bool sleeper_read(const struct process *process, pid_t tid, struct sleeper *out)
{
	char path[48], *cursor;

	snprintf(path, sizeof(path), "task/%d/syscall", tid);

	char *text = file_read_at(process_proc_fd(process), path, 256, NULL);

	if (!text)
		return false;
	*out = (struct sleeper){ .syscall_number = strtoll(text, &cursor, 10) };
	for (size_t i = 0; out->syscall_number >= 0 && i < SYSCALL_ARGUMENT_CNT; i++) {
		uint64_t argument = strtoull(cursor, &cursor, 16);

		if (i < ARRAY_SIZE(out->arguments))
			out->arguments[i] = argument;
	}
	out->sp = strtoull(cursor, &cursor, 16);
	out->ip = strtoull(cursor, &cursor, 16);
	free(text);
	return out->sp != 0;
}

/* The end of the mapping that holds the stack pointer, which /proc shows only during a sleep. */
static uint64_t stack_top_of_sleeper(const struct process *process, pid_t tid)
{
	struct mappings mappings = { 0 };
	struct sleeper sleeper;
	uint64_t top = 0;

	if (sleeper_read(process, tid, &sleeper) && !process_mappings(process, &mappings)) {
		const struct mapping *stack = mappings_find(&mappings, sleeper.sp);

		top = stack ? stack->end : 0;
	}
	mappings_release(&mappings);
	return top;
}

uint64_t thread_stack_top(const struct process *process, pid_t tid)
{
	uint64_t head = 0;
	size_t head_sz;

	/* glibc gives the kernel a list in the thread's descriptor, which tops its stack. */
	syscall(SYS_get_robust_list, tid, &head, &head_sz);
	return head ? head : stack_top_of_sleeper(process, tid);
}
