#include "userspace/capture/ebpf/cpu_holder.h"

#include <stdio.h>

#include "core/clock.h"
#include "core/text.h"
#include "userspace/target/service_name.h"

/* Another Node process may get the same pid. */
#define NAME_LIFE_NS (60 * NS_PER_S)

/* What the kernel calls every Node process that has set no title. */
static bool is_any_node(const char *name)
{
	return text_equals(name, "node") || text_equals(name, "MainThread") ||
	       text_equals(name, "node-MainThread");
}

static char *describe(const struct cpu_holder *holder)
{
	char name[SERVICE_NAME_SZ];
	struct process *process;
	struct diag unused;

	snprintf(name, sizeof(name), "%.*s", TASK_NAME_SZ, holder->name);
	if (holder->is_sibling)
		return must_format("its own thread %s (tid %u)", name, holder->pid);
	if (!holder->pid)
		return must_format("%s (outside loopscope's pid namespace)",
				   is_any_node(name) ? "a Node process" : name);
	if (is_any_node(name) && !process_open((pid_t)holder->pid, &process, &unused)) {
		command_name_find(process, name);
		process_free(process);
	}
	return must_format("%s (pid %u)", name, holder->pid);
}

const char *holder_name(struct holder_names *names, const struct cpu_holder *holder)
{
	__auto_type known = &names->known[holder->pid % HOLDER_CACHE_CNT];

	if (!holder->name[0])
		return NULL;

	uint64_t now_ns = clock_now_ns();

	if (now_ns >= known->stale_ns || memcmp(&known->holder, holder, sizeof(*holder)) != 0) {
		char *text = describe(holder);

		known->holder = *holder;
		known->stale_ns = now_ns + NAME_LIFE_NS;
		text_copy_valid(known->text, sizeof(known->text), text);
		free(text);
	}
	return known->text;
}
