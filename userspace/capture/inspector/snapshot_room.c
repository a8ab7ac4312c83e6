/*
 * Checks that there is memory for a heap snapshot; without it, the kernel kills some process. Swap
 * does not count: a process that stays paused while its heap is paged in is harmed too.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "cdp/fields.h"
#include "cdp/runtime.h"
#include "core/file.h"
#include "userspace/capture/inspector/inspector.h"
#include "userspace/target/cgroup.h"
#include "userspace/target/cgroup_memory.h"

/*
 * V8 needs memory for each object, so a heap of small ones needs the most, and nothing tells
 * beforehand what a heap is made of. docs/reference/performance.md has the figures.
 */
#define NEED_PER_HEAP_BYTE 40
#define HEAP_MAX_SZ (UINT64_C(1) << 50)

/* For a process that is known only by its port. libuv sees no ancestor of its cgroup. */
#define ROOM_EXPRESSION                                                \
	"({ room: Math.max(0, Math.min(require('node:os').freemem(), " \
	"(process.constrainedMemory?.() || Infinity) - process.memoryUsage.rss())) })"

struct free_memory {
	uint64_t bytes;
	const char *holder;
};

static void narrow_to_cgroup(void *context, int dir_fd)
{
	struct free_memory *room = context;
	uint64_t bytes = cgroup_memory_room(cgroup_memory_at(dir_fd));

	if (bytes < room->bytes)
		*room = (struct free_memory){ bytes, "its cgroup" };
}

static struct free_memory room_of_process(const struct process *process)
{
	char *host = file_read_at(AT_FDCWD, "/proc/meminfo", MIB, NULL);
	struct free_memory room = { file_number(host, "MemAvailable:") * KIB, "the host" };

	free(host);
	cgroup_visit_ancestors(process, "memory", narrow_to_cgroup, &room);
	return room;
}

static int ask_for_room(struct cdp_session *session, struct free_memory *out, struct diag *d)
{
	cJSON *answer = NULL;
	int err = cdp_evaluate(session, ROOM_EXPRESSION, &answer, d);

	*out = (struct free_memory){ field_count(answer, "room", FIELD_COUNT_MAX),
				     "its host or cgroup" };
	cJSON_Delete(answer);
	return err;
}

int snapshot_room_check(struct cdp_session *session, const struct process *process, struct diag *d)
{
	struct memory_event memory;
	struct free_memory room = { 0 };
	int err = cdp_memory_usage(session, &memory, d);

	if (process)
		room = room_of_process(process);
	else if (!err)
		err = ask_for_room(session, &room, d);

	uint64_t need_bytes = MIN(memory.heap_used_bytes, HEAP_MAX_SZ) * NEED_PER_HEAP_BYTE;

	if (err || need_bytes <= room.bytes)
		return err;
	return diag_fail(
		d, -ENOMEM,
		"no heap snapshot was taken: one of a heap of %" PRIu64 " MB may need %" PRIu64
		" MB of memory, and %s has %" PRIu64 " MB left; give it more, or take the "
		"process out of traffic and add --force-snapshot",
		memory.heap_used_bytes / MIB, need_bytes / MIB, room.holder, room.bytes / MIB);
}
