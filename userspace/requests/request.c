/* Keeps a loop's requests, and the marks that say how each spent its time. */
#include "userspace/requests/request.h"

#include <inttypes.h>
#include <sys/random.h>
#include <utlist.h>

#include "core/clock.h"
#include "core/text.h"
#include "userspace/requests/calls/call_book.h"

#define MARKS_MAX 512
#define NOTABLE_NS (10 * NS_PER_MS)
#define BRIDGE_SEARCH_MAX 8
#define ALONE_SEARCH_MAX 256
/* Runs this close are one: what lies between is Node's own dispatching. */
#define RUN_GAP_NS (50 * NS_PER_US)

struct request *request_open(struct request_book *book, uint64_t start_ns)
{
	static uint64_t last_id;

	if (HASH_COUNT(book->open) >= OPEN_REQUESTS_MAX) {
		book->counts.lost_cnt++;
		return NULL;
	}

	struct request *request = must_calloc(1, sizeof(*request));

	request->id = ++last_id;
	request->holder_cnt = 1;
	request->start_ns = start_ns;
	HASH_ADD(hh, book->open, id, sizeof(request->id), request);
	return request;
}

void request_take_head(struct request *request, const struct message_head *head)
{
	memcpy(request->method, head->method, sizeof(request->method));
	memcpy(request->operation, head->operation, sizeof(request->operation));
	request->path = must_strdup(head->path);
	request->trace_id = head->trace_id[0] ? must_strdup(head->trace_id) : NULL;
	if (head->request_id[0] && strcmp(head->request_id, head->trace_id) != 0)
		request->request_id = must_strdup(head->request_id);
	request->parent = head->parent;
	request->asks_for_events = head->asks_for_events;
}

struct request *request_find(const struct request_book *book, uint64_t id)
{
	return hash_find(book->open, id, id);
}

void request_end(struct request_book *book, struct request *request, enum request_outcome outcome,
		 uint64_t end_ns)
{
	if (request->has_ended || request->is_gone)
		return;
	request->has_ended = true;
	request->outcome = outcome;
	request->end_ns = MAX(end_ns, request->start_ns);
	DL_APPEND(book->ended, request);
}

static void part_from_partner(struct request *request)
{
	if (request->partner)
		request->partner->partner = NULL;
	request->partner = NULL;
}

void request_drop(struct request_book *book, struct request *request)
{
	if (request->is_gone)
		return;
	if (request->has_ended)
		DL_DELETE(book->ended, request);
	HASH_DEL(book->open, request);
	request->is_gone = true;
	part_from_partner(request);
	request_release(request);
}

struct request *request_hold(struct request *request)
{
	if (request)
		request->holder_cnt++;
	return request;
}

void request_release(struct request *request)
{
	if (!request || --request->holder_cnt)
		return;
	array_for_each(mark, &request->marks)
		free(mark->target);
	array_free(&request->marks);
	request_calls_free(request->calls);
	free(request->path);
	free(request->trace_id);
	free(request->request_id);
	free(request);
}

/* A long upload has more waits than fit, so this extends the last wait for the same target. */
static void bridge_wait(struct request *request, const struct time_mark *wait)
{
	for (size_t n = 1; request->marks.items && n <= MIN(request->marks.cnt, BRIDGE_SEARCH_MAX);
	     n++) {
		struct time_mark *like = &request->marks.items[request->marks.cnt - n];

		if (like->kind != MARK_IO || like->unconfirmed != wait->unconfirmed ||
		    !text_equals(like->target, wait->target))
			continue;
		if (wait->start_ns - like->end_ns <= NOTABLE_NS) {
			request->bridged_ns += wait->start_ns - like->end_ns;
			like->end_ns = wait->end_ns;
		}
		return;
	}
}

uint32_t request_mark(struct request *request, struct time_mark mark)
{
	struct time_mark *last =
		request->marks.cnt ? &request->marks.items[request->marks.cnt - 1] : NULL;

	if (mark.end_ns <= mark.start_ns)
		return mark.follows;
	if (last && mark.kind == MARK_RUN && last->kind == MARK_RUN &&
	    last->inferred == mark.inferred && mark.start_ns - last->end_ns <= RUN_GAP_NS) {
		last->end_ns = mark.end_ns;
		return mark.follows;
	}
	/* The second half of the room is for what could matter. */
	if (request->marks.cnt < MARKS_MAX / 2 ||
	    (request->marks.cnt < MARKS_MAX && mark.end_ns - mark.start_ns > NOTABLE_NS)) {
		mark.target = mark.target ? must_strdup(mark.target) : NULL;
		*array_push(&request->marks) = mark;
		return (uint32_t)request->marks.cnt;
	}
	if (mark.kind == MARK_RUN)
		request->unmarked_run_ns += mark.end_ns - mark.start_ns;
	if (mark.kind == MARK_IO)
		bridge_wait(request, &mark);
	return mark.follows;
}

void request_confirm(struct request *request, uint32_t mark_number)
{
	while (mark_number) {
		struct time_mark *mark = &request->marks.items[mark_number - 1];

		mark->unconfirmed = false;
		mark_number = mark->follows;
	}
}

bool request_is_alone(const struct request_book *book, const struct request *request)
{
	const struct request *other = book->open;

	for (int i = 0; other && i < ALONE_SEARCH_MAX; i++, other = other->hh.next)
		if (!other->has_ended && other != request && other != request->partner)
			return false;
	return !other;
}

void request_set_partners(struct request *http, struct request *traced, bool inferred)
{
	part_from_partner(http);
	part_from_partner(traced);
	http->partner = traced;
	traced->partner = http;
	http->partner_inferred = traced->partner_inferred = inferred;
}

struct request *request_principal(struct request *request)
{
	return request->trace && request->partner ? request->partner : request;
}

const char *request_trace_id(struct request *request)
{
	static uint64_t run_id;

	if (!request->trace_id && request->partner && request->partner->trace_id)
		request->trace_id = must_strdup(request->partner->trace_id);
	if (request->trace_id)
		return request->trace_id;
	if (!run_id && getrandom(&run_id, sizeof(run_id), GRND_NONBLOCK) < 0)
		run_id = clock_wall_ns();
	request->trace_id = must_format("%016" PRIx64 "%016" PRIx64, run_id, request->id);
	return request->trace_id;
}
