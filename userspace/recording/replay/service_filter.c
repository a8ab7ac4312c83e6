#include "userspace/recording/replay/service_filter.h"

#include "core/hash.h"
#include "core/text.h"
#include "userspace/analysis/service.h"

struct other_process {
	UT_hash_handle hh;
	pid_t pid;
};

static bool is_wanted(const struct service_filter *filter, const struct process_event *process)
{
	char *service = service_of(process);
	bool wanted = text_equals(service, filter->service);

	free(service);
	return wanted;
}

bool service_filter_passes(struct service_filter *filter, const struct event *event)
{
	struct other_process *other;

	/* The processes share one buffer, so any of them may have lost events. */
	if (!filter->service || !event->pid || event->kind == EVENT_LOSS)
		return true;
	HASH_FIND_INT(filter->others, &event->pid, other);
	if (event->kind != EVENT_PROCESS)
		return !other;

	bool wanted = is_wanted(filter, &event->process);

	if (wanted && other) {
		HASH_DEL(filter->others, other);
		free(other);
	} else if (!wanted && !other) {
		other = must_copy(&(struct other_process){ .pid = event->pid }, sizeof(*other));
		HASH_ADD_INT(filter->others, pid, other);
	}
	return wanted;
}

void service_filter_release(struct service_filter *filter)
{
	hash_free_all(filter->others, free);
}
