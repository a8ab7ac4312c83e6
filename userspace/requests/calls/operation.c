#include "userspace/requests/calls/operation.h"

#include "core/clock.h"
#include "core/text.h"

#define NAMING_AGE_NS (50 * NS_PER_MS)
#define LONG_OPEN_NS (100 * NS_PER_MS)
#define TARGET_SZ 512

bool caller_is_of_application(struct caller caller)
{
	const struct frame *frame = stack_caller(caller.stack);

	return frame && frame->origin == ORIGIN_APP;
}

struct operation operation_begin(const struct io_origin *origin, uint64_t time_ns,
				 struct beginning beginning)
{
	return (struct operation){
		.start_ns = time_ns,
		.site = beginning.site,
		.owner = attribution_owner_at(origin->attribution, time_ns, beginning.js_entry_sp),
	};
}

struct caller operation_caller(const struct io_origin *origin, const struct operation *operation)
{
	struct caller own = caller_at(origin, operation->site);

	if (caller_is_of_application(own))
		return own;

	struct caller opener = caller_at(origin, operation->opener_site);

	opener.through_undici |= own.through_undici;
	return caller_is_of_application(opener) || !own.stack.cnt ? opener : own;
}

bool operation_name_if_old(const struct io_origin *origin, const struct operation *operation,
			   uint64_t now_ns)
{
	uint64_t slow_ns = origin->limits->slow_ns;

	if (!slow_ns || now_ns < operation->start_ns + MIN(NAMING_AGE_NS, slow_ns))
		return false;
	operation_caller(origin, operation);
	return true;
}

static struct finished_io describe(const struct operation *operation, struct ending ending,
				   const char *awaited, const char *remark, char text[TARGET_SZ])
{
	uint64_t ready_ns = MAX(ending.ready_ns, operation->start_ns);
	uint64_t queued_ns = saturating_sub(MIN(ending.running_ns, ready_ns), operation->start_ns);

	text_copy_valid(text, TARGET_SZ - strlen(remark), awaited);
	memcpy(strchr(text, '\0'), remark, strlen(remark) + 1);
	return (struct finished_io){ operation->owner,
				     text,
				     operation->start_ns,
				     ready_ns,
				     MAX(ending.resumed_ns, ready_ns),
				     queued_ns < NS_PER_MS ? 0 : queued_ns };
}

void operation_resume(const struct io_origin *origin, const struct operation *operation,
		      struct ending ending, const char *awaited)
{
	char text[TARGET_SZ];
	struct finished_io io = describe(operation, ending, awaited, "", text);

	attribution_resume(origin->attribution, &io);
}

void operation_give_up(const struct io_origin *origin, const struct operation *operation,
		       uint64_t time_ns, const char *awaited)
{
	char text[TARGET_SZ];
	struct finished_io io = describe(operation, (struct ending){ .ready_ns = time_ns }, awaited,
					 " (given up)", text);

	attribution_give_up(origin->attribution, &io);
}

bool operation_outlives_request(const struct io_origin *origin, const struct operation *operation,
				const char *awaited)
{
	char text[TARGET_SZ];

	return operation->owner.request_id &&
	       attribution_see_unanswered(
		       origin->attribution,
		       describe(operation, (struct ending){ 0 }, awaited, " (unanswered)", text));
}

bool operation_is_slow(const struct io_origin *origin, const struct operation *operation,
		       struct ending ending)
{
	const struct io_limits *limits = origin->limits;

	return limits->slow_ns && operation->start_ns >= limits->trusted_since_ns &&
	       ending.ready_ns >= operation->start_ns + limits->slow_ns;
}

void operation_report(const struct io_origin *origin, const struct operation *operation,
		      struct ending ending, struct slow_io_event draft)
{
	struct event event = outlet_event_at(origin->outlet, EVENT_SLOW_IO, ending.ready_ns);
	char target[TARGET_SZ];

	text_copy_valid(target, sizeof(target), draft.target);
	if (call_book_is_awaited(origin->calls, operation->owner.request_id))
		event.context_id = operation->owner.request_id;
	event.slow_io = draft;
	event.slow_io.target = target;
	event.slow_io.duration_ns = ending.ready_ns - operation->start_ns;
	event.slow_io.loop_delay_ns = saturating_sub(ending.resumed_ns, ending.ready_ns);
	event.slow_io.caller = operation_caller(origin, operation).stack;
	event_send(&origin->outlet->sink, &event);
}

void operation_show_if_open(const struct io_origin *origin, struct ended_call call,
			    struct call_look look)
{
	call.end_ns = look.now_ns;
	if (look.sums_are_due && look.unready_ns >= call.start_ns + LONG_OPEN_NS &&
	    call.start_ns >= origin->limits->trusted_since_ns)
		call_book_see_open(origin->calls, &call);
}

const char *operation_errno_name(int error)
{
	return strerrorname_np(error) ?: "unknown error";
}
