#include "userspace/capture/memory/write_queues.h"

#include <stdio.h>
#include <unistd.h>

#include "symbols/libuv/loop.h"
#include "symbols/v8/objects/wraps.h"
#include "userspace/target/listening_ports.h"

#define LOOK_INTERVAL_NS NS_PER_S
/* A look takes a read for each handle. It ends after this long, and the next comes later. */
#define LOOK_MAX_NS (30 * NS_PER_MS)
#define LOOK_COST_DIVISOR 200
#define READS_PER_STREAM 300

struct queue_search {
	const struct watched_loop *loop;
	struct v8_values *values; /* NULL if they cannot be read */
	uint64_t deadline_ns;
	struct write_queue_event found;
	struct uv_handle_image fullest;
};

/* 0 if it cannot be read: under TLS, the handle's owner is not the socket that is written to. */
static uint64_t writable_length(const struct queue_search *search, uint64_t wrap)
{
	if (!search->values)
		return 0;
	v8_values_begin(search->values, READS_PER_STREAM);
	return v8_stream_queued_length(search->values, v8_wrap_owner(search->values, wrap));
}

static bool visit_handle(void *context, const struct uv_handle_image *handle)
{
	struct queue_search *search = context;
	struct write_queue_event *found = &search->found;

	if (handle_is_stream(handle) && handle->stream.write_queue_sz) {
		uint64_t length = writable_length(search, handle->data);
		uint64_t bytes = MAX(length, handle->stream.write_queue_sz);

		found->stream_cnt++;
		found->all_queued_bytes += bytes;
		if (bytes > found->queued_bytes) {
			found->queued_bytes = bytes;
			found->is_partial = !length;
			search->fullest = *handle;
		}
	}
	return clock_now_ns() > search->deadline_ns;
}

static void name_peer(const struct node_process *node, int fd, char *out, size_t out_sz)
{
	if (tcp_peer_find(node, fd, out, out_sz))
		return;
	if (fd == STDOUT_FILENO || fd == STDERR_FILENO)
		snprintf(out, out_sz, "the reader of %s",
			 fd == STDOUT_FILENO ? "stdout" : "stderr");
	else
		snprintf(out, out_sz, "the reader of descriptor %d", fd);
}

void write_queues_look(struct write_queue_meter *meter, const struct watched_loop *loop)
{
	uint64_t start_ns = clock_now_ns();

	if (start_ns < meter->next_ns)
		return;

	struct queue_search search = { loop, .deadline_ns = start_ns + LOOK_MAX_NS };
	struct event event = loop_event_at(loop, EVENT_WRITE_QUEUE, start_ns);
	uint64_t start_cpu_ns = clock_cpu_ns();

	if (loop->reader)
		search.values = v8_values_new(loop->owner->layout, loop_process(loop),
					      v8_reader_offsets(loop->reader));
	loop_handles_find(loop_process(loop), loop->node_loop.address, visit_handle, &search);
	v8_values_free(search.values);
	meter->next_ns = start_ns +
			 MAX(LOOK_INTERVAL_NS, (clock_cpu_ns() - start_cpu_ns) * LOOK_COST_DIVISOR);

	bool is_same = search.fullest.data == meter->waiting_wrap;

	meter->waiting_wrap = search.fullest.data;
	if (!is_same)
		meter->peer[0] = '\0';
	/* Any busy server has some write under way. One of unknown size must at least last. */
	if (!search.found.stream_cnt ||
	    (search.found.all_queued_bytes < MIB && !(is_same && search.found.is_partial)))
		return;
	if (!meter->peer[0])
		name_peer(loop->owner->node, search.fullest.stream.fd, meter->peer,
			  sizeof(meter->peer));
	event.write_queue = search.found;
	event.write_queue.peer = meter->peer;
	loop_send(loop, &event);
}
