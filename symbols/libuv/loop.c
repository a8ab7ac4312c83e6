#include "symbols/libuv/loop.h"

#define TIMES_POLLS_FLAG 1
#define HANDLE_MAX 1000000
#define WALK_TRIES 5
#define LOOP_REQUEST_CNT 32
#define HANDLE_IS_ACTIVE 4
#define HANDLE_HAS_REFERENCE 8
#define UV_TIMER_HANDLE 13
#define TIMER_HANDLE_SZ 152
#define TIMER_BASE_SEARCH_SZ 1536

/* By uv_handle_type. Node's idle handle is active while an immediate is queued. */
static const enum pending_kind handle_kinds[] = {
	[UV_ASYNC_HANDLE] = PENDING_PORT,
	[3] = PENDING_WATCHER,
	[4] = PENDING_WATCHER,
	[6] = PENDING_IMMEDIATE,
	[UV_PIPE_HANDLE] = PENDING_PIPE,
	[10] = PENDING_CHILD,
	[UV_TCP_HANDLE] = PENDING_SOCKET,
	[UV_TIMER_HANDLE] = PENDING_TIMER,
	[14] = PENDING_TERMINAL,
	[15] = PENDING_UDP,
};

/* uv__loop_internal_fields_t. Before libuv 1.45 the times follow the flags. */
struct internal_fields {
	uint64_t flags, iteration_cnt, other_counters[15];
	struct poll_times times;
};

int loop_handles_find(const struct process *process, uint64_t loop_address,
		      bool (*matches)(void *context, const struct uv_handle_image *handle),
		      void *context)
{
	uint64_t head = loop_address + LOOP_HANDLE_QUEUE;

	for (int tried = 0; tried < WALK_TRIES; tried++) {
		uint64_t link = process_read_word(process, head);

		for (int walked = 0; link != head && walked < HANDLE_MAX; walked++) {
			struct uv_handle_image handle = { 0 };

			process_read_some(process, link - offsetof(struct uv_handle_image, next),
					  &handle, sizeof(handle));
			if (handle.loop != loop_address)
				break;
			if (matches(context, &handle))
				return 1;
			link = handle.next;
		}
		if (link == head)
			return 0;
	}
	return -1;
}

enum pending_kind handle_pending_kind(const struct uv_handle_image *handle)
{
	bool is_stream = handle_is_stream(handle);

	if ((~handle->flags & (HANDLE_IS_ACTIVE | HANDLE_HAS_REFERENCE)) &&
	    !(is_stream && (handle->stream.write_queue_sz || handle->stream.connect_request)))
		return PENDING_NONE;
	if (is_stream && handle->stream.connection_callback)
		return PENDING_SERVER;
	if (handle->type < ARRAY_SIZE(handle_kinds) && handle_kinds[handle->type])
		return handle_kinds[handle->type];
	return PENDING_HANDLE;
}

uint32_t loop_request_cnt(const struct process *process, uint64_t loop_address)
{
	return (uint32_t)process_read_word(process, loop_address + LOOP_REQUEST_CNT);
}

static bool note_timer(void *next, const struct uv_handle_image *handle)
{
	*(uint64_t *)next = handle->next;
	return handle->type == UV_TIMER_HANDLE;
}

/* Node's Environment embeds the loop's first timer, and has the base some members later. */
uint64_t loop_timer_base_ms(const struct process *process, uint64_t loop_address, uint64_t from_ms,
			    uint64_t until_ms)
{
	uint64_t next = 0, base_ms = 0, words[TIMER_BASE_SEARCH_SZ / sizeof(uint64_t)];

	if (loop_handles_find(process, loop_address, note_timer, &next) != 1)
		return 0;

	uint64_t timer = process_read_word(process, next + sizeof(next)) -
			 offsetof(struct uv_handle_image, next);

	if (!process_read(process, timer + TIMER_HANDLE_SZ, words, sizeof(words)))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (words[i] < from_ms || words[i] > until_ms)
			continue;
		if (base_ms)
			return 0;
		base_ms = words[i];
	}
	return base_ms;
}

bool loop_times_its_polls(const struct process *process, uint64_t fields)
{
	return process_read_word(process, fields) & TIMES_POLLS_FLAG;
}

uint64_t loop_iteration_count_address(uint64_t fields)
{
	return fields + offsetof(struct internal_fields, iteration_cnt);
}

bool loop_read_poll_times(const struct process *process, uint64_t fields, struct poll_times *out,
			  uint64_t *iteration_cnt)
{
	struct internal_fields copy;

	if (!iteration_cnt)
		return process_read(process, fields + sizeof(copy.flags), out, sizeof(*out));
	if (!process_read(process, fields, &copy, sizeof(copy)))
		return false;
	*out = copy.times;
	*iteration_cnt = copy.iteration_cnt;
	return true;
}
