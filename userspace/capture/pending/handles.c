#include "userspace/capture/pending/handles.h"

#include <stdio.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/text.h"
#include "symbols/libuv/loop.h"
#include "symbols/v8/census/word_table.h"
#include "userspace/target/listening_ports.h"
#include "userspace/target/unix_sockets.h"

#define LISTED_MAX 50000
#define REQUESTS_CPU_MAX_NS (200 * NS_PER_MS)
#define ENDS_CPU_MAX_NS (200 * NS_PER_MS)
#define GLANCE_CPU_MAX_NS (10 * NS_PER_MS)

struct listed_handle {
	enum pending_kind kind;
	bool is_connecting, is_pipe;
	int32_t fd, child_pid;
	uint64_t wrap, inode, queued_bytes;
};

struct handle_search {
	const struct watched_loop *loop;
	struct v8_pending *heap;
	uint64_t deadline_ns;
	struct word_table seen; /* the walk starts again when the list changes */
	ARRAY_OF(struct listed_handle) handles;
	ARRAY_OF(struct tcp_ends) sockets;
	bool has_request;
};

static bool note_handle(void *context, const struct uv_handle_image *handle)
{
	struct handle_search *search = context;
	struct listed_handle listed = { handle_pending_kind(handle), .fd = -1,
					.wrap = handle->data };

	if (!listed.kind || word_table_get(&search->seen, handle->data))
		return false;
	word_table_put(&search->seen, handle->data, true);
	if (listed.kind == PENDING_CHILD)
		listed.child_pid = handle->child.pid;
	if (handle_is_stream(handle)) {
		listed.fd = handle->stream.fd;
		listed.is_pipe = handle->type == UV_PIPE_HANDLE;
		listed.is_connecting = handle->stream.connect_request != 0;
		listed.queued_bytes = handle->stream.write_queue_sz;
	}
	if (handle->type == UV_TCP_HANDLE)
		listed.inode = socket_inode(search->loop->owner->node, listed.fd);
	if (listed.inode)
		*array_push(&search->sockets) = (struct tcp_ends){ .inode = listed.inode };
	*array_push(&search->handles) = listed;
	return search->handles.cnt == LISTED_MAX;
}

static const char *name_of(struct handle_search *search, const struct listed_handle *handle,
			   const struct pending_item *item)
{
	static const char *const standard[] = { "stdin", "stdout", "stderr" };
	const struct tcp_ends *ends =
		tcp_ends_of(search->sockets.items, search->sockets.cnt, handle->inode);

	/* Clients are summed up by the server's address, but for one that does not read. */
	if (ends)
		return item->kind == PENDING_SOCKET || item->queued_bytes ? ends->peer
									  : ends->local;
	return handle->fd >= 0 && handle->fd <= STDERR_FILENO ? standard[handle->fd] : "";
}

static void add_handle(struct handle_search *search, const struct listed_handle *handle,
		       struct loop_pending *out)
{
	struct pending_item item = { handle->kind, 1, .is_connecting = handle->is_connecting,
				     .child_pid = handle->child_pid };
	struct v8_handle_owner owner = { 0 };

	if (search->heap && (handle->fd >= 0 || handle->kind == PENDING_CHILD))
		v8_pending_handle_owner(search->heap, handle->wrap, search->deadline_ns, &owner);
	item.queued_bytes =
		handle->queued_bytes ? MAX(handle->queued_bytes, owner.queued_bytes) : 0;
	item.is_responding = owner.is_responding;
	if (owner.was_accepted)
		item.kind = PENDING_ACCEPTED;
	text_copy_valid(item.name, sizeof(item.name),
			owner.program[0] ? owner.program : name_of(search, handle, &item));
	if (!item.name[0] && handle->is_pipe && clock_cpu_ns() < search->deadline_ns)
		unix_socket_path(search->loop->owner->node, handle->fd, item.name,
				 sizeof(item.name));
	if (item.kind == PENDING_PIPE && item.name[0] && handle->fd > STDERR_FILENO)
		item.kind = PENDING_SOCKET;

	struct pending_item *added = pending_add(out, item);

	array_for_each(request, &owner.requests)
		pending_add_requests(added, request, 1);
	array_free(&owner.requests);
}

bool handles_list(const struct watched_loop *loop, struct v8_pending *heap,
		  struct loop_pending *out)
{
	struct handle_search search = { loop, .heap = heap };
	bool is_whole = !loop_handles_find(loop_process(loop), loop->node_loop.address, note_handle,
					   &search);
	bool has_timers = false;

	tcp_ends_find(loop->owner->node, search.sockets.items, search.sockets.cnt, ENDS_CPU_MAX_NS);
	search.deadline_ns = clock_cpu_ns() + REQUESTS_CPU_MAX_NS;
	array_for_each(item, &out->items)
		has_timers |= item->kind == PENDING_TIMER;
	array_for_each(handle, &search.handles) {
		/* One handle serves all the timers of JavaScript. */
		if (handle->kind == PENDING_TIMER && has_timers)
			has_timers = false;
		else
			add_handle(&search, handle, out);
	}
	array_free(&search.handles);
	array_free(&search.sockets);
	word_table_release(&search.seen);
	return is_whole;
}

static bool glance_at_handle(void *context, const struct uv_handle_image *handle)
{
	struct handle_search *search = context;
	struct v8_handle_owner owner = { 0 };

	if (handle_is_stream(handle))
		v8_pending_handle_owner(search->heap, handle->data, 0, &owner);
	search->has_request = owner.may_have_request;
	return search->has_request || clock_cpu_ns() > search->deadline_ns;
}

bool handles_have_open_request(const struct watched_loop *loop, struct v8_pending *heap)
{
	struct handle_search search = { loop, heap,
					.deadline_ns = clock_cpu_ns() + GLANCE_CPU_MAX_NS };

	loop_handles_find(loop_process(loop), loop->node_loop.address, glance_at_handle, &search);
	return search.has_request;
}
