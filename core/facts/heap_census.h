/* The census of one loop's heap, whole. It owns its texts, and goes to and from events. */
#pragma once

#include "core/event.h"

#define CENSUS_CLASSES_MAX 200
#define CENSUS_HOLDERS_MAX 12
#define CENSUS_LINKS_MAX 64
/* The class of what `a + b` makes. */
#define CENSUS_CONCATENATION "concatenated string"

struct census_holder {
	struct census_holder_event held;
	ARRAY_OF(struct census_link_event) chain;
};

/* All zeroes is an empty one. */
struct heap_census {
	pid_t pid, tid;
	uint64_t time_ns; /* of the last reading */
	struct census_event summary;
	ARRAY_OF(struct census_class_event) classes; /* by growth, then size */
	ARRAY_OF(struct census_holder) holders; /* those that grow first, then the largest */
};

/* The heaps of one process. */
struct heap_survey {
	pid_t pid;
	char *title, *node_version; /* the latter is NULL if unknown */
	uint64_t start_wall_ns;
	bool exited; /* before the survey was over */
	ARRAY_OF(struct heap_census) heaps; /* the one with the greatest leak first, else by size */
	warning_list warnings;
};

/* These copy the texts, masked. Beyond the limits above they add nothing. */
void census_add_class(struct heap_census *census, struct census_class_event class);
void census_add_holder(struct heap_census *census, struct census_holder_event held);
void census_add_link(struct heap_census *census, struct census_link_event link); /* to the last */
void census_release(struct heap_census *census);
void heap_survey_release(struct heap_survey *survey);

/* `header` has the time, the process and the thread of all the events. */
void census_send(const struct heap_census *census, struct event header,
		 const struct event_sink *sink);
/* Takes one of those events; EVENT_CENSUS replaces all that came before. Ignores other kinds. */
void census_accept(struct heap_census *census, const struct event *event);

static inline int64_t census_growth_bytes(const struct census_figures *figures)
{
	return (int64_t)(figures->bytes - figures->earlier_bytes);
}

/* 0 after a single reading. */
double census_bytes_per_s(const struct heap_census *census, const struct census_figures *figures);
/* The link of its chain at which things pile up; the first if there is none. */
size_t census_container_index(const struct census_holder *holder);
/* The link from there outwards, mostly a variable, beyond which none helps to find it in the
 * source. */
size_t census_anchor_index(const struct census_holder *holder);
/* Whatever is in flight holds such a chain, so its first holder says nothing. */
bool census_is_promise_chain(const struct census_holder *holder);
/* Did it grow, by an amount that matters, and from one reading to the next? */
bool census_holder_grows(const struct heap_census *census, const struct census_holder *holder);
/* The holder that grows most; NULL if none grows. */
const struct census_holder *census_leak(const struct heap_census *census);
