/*
 * The recordings of one service, on one clock. Each boot of each host has a monotonic clock of its
 * own, so they are lined up by their wall clocks. With one boot, the service's clock is that
 * boot's.
 */
#pragma once

#include "userspace/run/replay/window.h"
#include "userspace/run/service/collection.h"

/* A service's stall id is its id in its recording times this, plus the recording's tag. */
#define MEMBER_TAG_CNT 100000

/* Times are on the service's clock. */
struct member {
	const struct collected_recording *source;
	struct recording
		recording; /* its folder is open only from member_open() to member_close() */
	uint64_t shift_ns; /* from its own clock to the service's */
	uint64_t origin_ns, end_ns; /* of the whole recording */
	uint64_t start_ns; /* of what is left of it, and is not in `earlier` too */
	uint32_t tag; /* from its id, so that it stays the same while recordings come and go */
	struct member *earlier; /* of the same process, as when the agent was restarted */
	struct member *preceding; /* on its host, if no recording there was going on as it began */
	bool is_last_of_host; /* to end */

	bool is_chosen;
	struct replay_window window; /* on its own clock */
};

struct service {
	const struct collection *collection;
	const char *name;
	ARRAY_OF(struct member) members; /* by origin */
	ARRAY_OF(const struct collected_recording *) unreadable; /* that may be of this service */
	uint64_t wall_offset_ns; /* from its clock to wall time; the sum may wrap around */
	uint64_t start_ns, end_ns; /* of all members */
};

/* Reads each recording's index. The caller releases `out`, also after a failure. */
int service_open(const struct collection *collection, const char *name, struct service *out,
		 struct diag *d);
void service_release(struct service *service);

/* A folder that has gone meanwhile reads as one whose shards have. */
void member_open(const struct service *service, struct member *member);
void member_close(struct member *member);

/* Time before a member began in which its process, or the preceding one, ran unwatched. */
struct time_range member_unwatched_before(const struct service *service,
					  const struct member *member, struct time_range within);
/* Time after a host's last member ended in which its process ran on, while other hosts recorded. */
struct time_range member_unwatched_after(const struct service *service, struct member *member,
					 struct time_range within);
