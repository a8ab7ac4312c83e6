/*
 * Causes overlap, so a piece goes to the first that fits: the machine, then an operation that
 * encloses it (a require owns its reads, JSON.parse its collections), then its leaf.
 */
#include "userspace/analysis/stalls/classify.h"

#include <unistd.h>

/* The signs within some stretch of a stack, each with its outermost term. */
struct seen_signs {
	bool seen[SIGN_CNT];
	uint8_t terms[SIGN_CNT];
	enum cause operation_cause;
};

struct stack_scan {
	const struct activity *activity;
	struct seen_signs leaf; /* within the innermost script */
	struct seen_signs callee; /* within the innermost script that is not Node's own */
	struct seen_signs below_app; /* within the application's innermost frame */
	struct seen_signs all;
	const struct frame *builtin; /* what that innermost script called */
	const struct frame *addon;
	const char *regex; /* the source of the outermost one within the innermost script */
	const struct frame *named_leaf; /* in user space */
	const struct frame *loading; /* the top level of the module that the app required */
	bool has_js, has_kernel_names, leaf_is_js, app_is_hidden;
};

static void note_sign(struct seen_signs *found, struct frame_sign sign)
{
	found->seen[sign.sign] = true;
	if (sign.term)
		found->terms[sign.sign] = sign.term;
	if (sign.cause)
		found->operation_cause = sign.cause;
}

static bool is_users(const struct frame *frame)
{
	return frame->kind == FRAME_JS &&
	       (frame->origin == ORIGIN_APP || frame->origin == ORIGIN_PACKAGE);
}

/* Bytecode handlers and stubs are JavaScript at work, though they live in the binary. */
static bool runs_js(const struct frame *leaf, const struct activity *activity)
{
	if (leaf->origin == ORIGIN_REGEX)
		return false;
	return leaf->kind == FRAME_JS || !activity->in_native_call ||
	       text_starts_with(leaf->name, "Builtins_");
}

static void note_script(struct stack_scan *scan, struct time_piece *piece,
			const struct frame *frame)
{
	if (!piece->running)
		piece->running = frame;
	if (frame->origin == ORIGIN_UNKNOWN && !piece->culprit)
		scan->app_is_hidden = true;
	if (!is_users(frame))
		return;
	if (frame->origin == ORIGIN_APP || !piece->callback ||
	    piece->callback->origin != ORIGIN_APP)
		piece->callback = frame;
	if (piece->culprit)
		return;
	if (frame->origin == ORIGIN_APP)
		piece->culprit = frame;
	else if (!piece->package_frame || !piece->package_frame->url)
		piece->package_frame = frame;
}

static void note_frame(struct stack_scan *scan, struct time_piece *piece, const struct frame *frame,
		       struct frame_sign sign)
{
	note_sign(&scan->all, sign);
	if (!piece->culprit)
		note_sign(&scan->below_app, sign);
	if (!piece->callback)
		note_sign(&scan->callee, sign);
	if (!piece->running)
		note_sign(&scan->leaf, sign);
	if (!piece->running && frame->origin == ORIGIN_REGEX && frame->source_text)
		scan->regex = frame->source_text;
	if (sign.sign == SIGN_REQUIRE && !piece->culprit)
		scan->loading = piece->callback;

	if (frame->kind == FRAME_KERNEL) {
		scan->has_kernel_names |= frame->origin != ORIGIN_UNKNOWN;
		return;
	}
	if (!scan->named_leaf && frame->origin != ORIGIN_UNKNOWN && frame->origin != ORIGIN_GAP)
		scan->named_leaf = frame;
	if (frame->kind == FRAME_NATIVE) {
		if (frame->package && !piece->running)
			scan->addon = frame;
		return;
	}
	scan->has_js = true;
	if (frame->origin != ORIGIN_BUILTIN)
		note_script(scan, piece, frame);
	else if (!piece->running && frame->name[0] != '(')
		scan->builtin = frame;
}

static const struct frame *innermost_app_frame(struct stack stack)
{
	for (size_t i = 0; i < stack.cnt && stack.frames[i]->origin != ORIGIN_UNKNOWN; i++)
		if (stack.frames[i]->origin == ORIGIN_APP)
			return stack.frames[i];
	return NULL;
}

static bool writes_to_stdout(const struct system_call *call)
{
	/* libuv opens a terminal anew, and writes to that descriptor. */
	return call->purpose == CALL_WRITE &&
	       (call->fd == STDOUT_FILENO || call->fd == STDERR_FILENO ||
		call->descriptor == DESCRIPTOR_TERMINAL);
}

static enum task_kind task_of(const struct stack_scan *scan, const struct time_piece *piece)
{
	const struct system_call *call = &scan->activity->call;

	if (call->descriptor == DESCRIPTOR_SOCKET && !writes_to_stdout(call))
		return TASK_OTHER;
	if (scan->all.seen[SIGN_TIMERS] && !piece->callback)
		return TASK_TIMER_UPKEEP;
	if (scan->all.seen[SIGN_TIMERS])
		return scan->callee.seen[SIGN_NEW_TIMER] && scan->callee.seen[SIGN_WARNING]
			       ? TASK_DELAY_WARNING
			       : TASK_TIMER;
	if (scan->all.seen[SIGN_JOB_QUEUE])
		return TASK_QUEUED;
	return scan->has_js ? TASK_OTHER : TASK_UNKNOWN;
}

static void scan_stack(struct sign_cache *signs, const struct activity *activity,
		       struct stack_scan *scan, struct time_piece *piece)
{
	*scan = (struct stack_scan){ .activity = activity };
	*piece = (struct time_piece){ .stack = activity->stack,
				      .async_stack = activity->async_stack,
				      .signs = signs };
	for (size_t i = 0; i < activity->stack.cnt; i++) {
		const struct frame *frame = activity->stack.frames[i];
		struct frame_sign sign = sign_of(signs, frame);

		/* Nobody wants to open an Error class: the fault is where it is thrown. */
		if (frame->is_constructor && sign.sign != SIGN_NEW_TIMER &&
		    scan->all.seen[SIGN_ERROR] && !piece->callback)
			continue;
		if (i == 0)
			scan->leaf_is_js = runs_js(frame, activity);
		note_frame(scan, piece, frame, sign);
	}
	/* A frame that could not be named may be the application's, so its caller is not blamed. */
	if (scan->app_is_hidden)
		piece->culprit = piece->package_frame = NULL;

	/* The queue's own work between two jobs is no fault of those who await them. */
	bool is_between_jobs = !piece->culprit && scan->leaf.seen[SIGN_JOB_QUEUE] && !scan->builtin;

	if (is_between_jobs)
		piece->async_stack = (struct stack){ 0 };
	piece->is_appless = !piece->culprit && !scan->app_is_hidden && !is_between_jobs;
	if (piece->is_appless)
		piece->awaiter = innermost_app_frame(activity->async_stack);
	piece->task = task_of(scan, piece);
	piece->in_gc = activity->in_gc || scan->leaf.seen[SIGN_GC];
	memcpy(piece->leaf_signs, scan->leaf.seen, sizeof(piece->leaf_signs));
	piece->in_job_queue = scan->all.seen[SIGN_JOB_QUEUE];
	piece->terms[EVIDENCE_GC_KIND] = scan->leaf.terms[SIGN_GC];
	piece->terms[EVIDENCE_LIBRARY] = scan->callee.terms[SIGN_LIBRARY];
	if (scan->addon)
		piece->texts[EVIDENCE_PACKAGE] = scan->addon->package;
	else if (piece->package_frame)
		piece->texts[EVIDENCE_PACKAGE] = piece->package_frame->package;
}

/* An application's own top-level code is judged like any other, and so is the entry script's. */
static bool loads_module(const struct stack_scan *scan, const struct time_piece *piece)
{
	if (scan->callee.seen[SIGN_LOADER] || scan->callee.seen[SIGN_REQUIRE])
		return true;
	if (scan->leaf.seen[SIGN_COMPILER] && scan->all.seen[SIGN_REQUIRE])
		return true;
	return scan->below_app.seen[SIGN_REQUIRE] &&
	       (piece->culprit || !scan->all.seen[SIGN_ENTRY_SCRIPT]);
}

static const char *module_being_loaded(const struct stack_scan *scan, struct time_piece *piece)
{
	const struct system_call *call = &scan->activity->call;

	if (scan->loading)
		return scan->loading->package ?: scan->loading->url;
	if (call->path && text_package_of(call->path, piece->package_name))
		return piece->package_name;
	return call->purpose == CALL_READ ? call->path : NULL;
}

static enum cause with_call(struct time_piece *piece, const struct system_call *call,
			    enum cause cause)
{
	static const enum term descriptors[] = {
		[DESCRIPTOR_FILE] = TERM_FILE,	   [DESCRIPTOR_PIPE] = TERM_PIPE,
		[DESCRIPTOR_SOCKET] = TERM_SOCKET, [DESCRIPTOR_TERMINAL] = TERM_TERMINAL,
		[DESCRIPTOR_DEVICE] = TERM_DEVICE,
	};

	if (call->purpose != CALL_OTHER)
		piece->texts[EVIDENCE_CALL] = call->name;
	piece->texts[EVIDENCE_PATH] = call->path;
	piece->terms[EVIDENCE_DESCRIPTOR] = descriptors[call->descriptor];
	return cause;
}

static enum cause with_text(struct time_piece *piece, enum evidence_text key, const char *text,
			    enum cause cause)
{
	piece->texts[key] = text;
	return cause;
}

static enum cause with_term(struct time_piece *piece, enum evidence_text key, enum term term,
			    enum cause cause)
{
	piece->terms[key] = term;
	return cause;
}

static enum cause with_operation(const struct stack_scan *scan, struct time_piece *piece)
{
	return with_term(piece, EVIDENCE_OPERATION, scan->callee.terms[SIGN_OPERATION],
			 scan->callee.operation_cause);
}

static enum cause enclosing_cause(const struct stack_scan *scan, struct time_piece *piece)
{
	const struct system_call *call = &scan->activity->call;
	const struct seen_signs *callee = &scan->callee;

	if (loads_module(scan, piece))
		return with_text(piece, EVIDENCE_MODULE, module_being_loaded(scan, piece),
				 CAUSE_MODULE_LOAD);
	if (callee->seen[SIGN_CHILD] || call->purpose == CALL_AWAIT_CHILD)
		return with_term(piece, EVIDENCE_OPERATION, callee->terms[SIGN_CHILD],
				 CAUSE_CHILD_PROCESS);
	if (callee->seen[SIGN_STDOUT] || writes_to_stdout(call))
		return with_call(piece, call, CAUSE_STDOUT);
	/* These two call back into JavaScript: to format a stack, to revive or replace a value. */
	if (scan->all.seen[SIGN_ERROR] && !callee->seen[SIGN_FILE])
		return with_term(piece, EVIDENCE_OPERATION, scan->all.terms[SIGN_ERROR],
				 CAUSE_EXCEPTIONS);
	if (scan->all.seen[SIGN_JSON])
		return with_term(piece, EVIDENCE_OPERATION, scan->all.terms[SIGN_JSON], CAUSE_JSON);
	if (callee->seen[SIGN_CRYPTO])
		return with_term(piece, EVIDENCE_OPERATION, callee->terms[SIGN_CRYPTO],
				 CAUSE_CRYPTO);
	if (callee->seen[SIGN_TLS])
		return with_term(piece, EVIDENCE_OPERATION, callee->terms[SIGN_TLS], CAUSE_CRYPTO);
	if (callee->seen[SIGN_COMPRESSION])
		return with_term(piece, EVIDENCE_CODEC, callee->terms[SIGN_COMPRESSION],
				 CAUSE_COMPRESSION);
	if (callee->seen[SIGN_FILE])
		return with_call(piece, call, CAUSE_SYNC_IO);
	if (callee->seen[SIGN_NAME_LOOKUP])
		return with_term(piece, EVIDENCE_OPERATION, callee->terms[SIGN_NAME_LOOKUP],
				 CAUSE_SYNC_IO);
	/* A heap snapshot forces collections. Other operations only happen to allocate. */
	if (piece->in_gc && callee->terms[SIGN_OPERATION] == TERM_HEAP_SNAPSHOT)
		return with_operation(scan, piece);
	return piece->in_gc ? CAUSE_GC : CAUSE_UNKNOWN;
}

static bool is_transfer(const struct system_call *call)
{
	return call->purpose == CALL_READ || call->purpose == CALL_WRITE;
}

static bool matches_regex(const struct stack_scan *scan)
{
	const struct activity *activity = scan->activity;

	/* In a stripped binary the regex interpreter has no name, but its argument shows it. */
	return scan->leaf.seen[SIGN_REGEX] ||
	       (activity->regex && activity->in_native_call && activity->stack.cnt &&
		activity->stack.frames[0]->origin == ORIGIN_UNKNOWN);
}

static enum cause running_cause(const struct stack_scan *scan, struct time_piece *piece)
{
	const struct activity *activity = scan->activity;
	const struct system_call *call = &activity->call;

	if (scan->callee.seen[SIGN_OPERATION])
		return with_operation(scan, piece);
	if (matches_regex(scan))
		return with_text(piece, EVIDENCE_REGEX, activity->regex ?: scan->regex,
				 CAUSE_REGEX);
	/* Writing to a socket or a pipe without blocking is what a loop is for. */
	if (call->purpose == CALL_FILE ||
	    (is_transfer(call) &&
	     (call->descriptor == DESCRIPTOR_FILE || call->descriptor == DESCRIPTOR_DEVICE)))
		return with_call(piece, call, CAUSE_SYNC_IO);
	if (!scan->has_js)
		return with_text(piece, EVIDENCE_SEEN,
				 scan->named_leaf ? scan->named_leaf->name : NULL, CAUSE_UNKNOWN);
	return with_text(piece, EVIDENCE_BUILTIN, scan->builtin ? scan->builtin->name : NULL,
			 CAUSE_CPU_HOG);
}

/* Outside a system call, the kernel runs for a page fault. Interrupts take next to no time. */
static bool gets_memory(const struct activity *activity)
{
	static const char *const calls[] = { "mmap", "munmap", "mprotect", "madvise" };

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		if (text_equals(activity->call.name, calls[i]))
			return true;
	return activity->call.purpose == CALL_NONE && activity->stack.cnt &&
	       activity->stack.frames[0]->kind == FRAME_KERNEL;
}

void classify_sample(struct sign_cache *signs, const struct sample_event *sample,
		     struct time_piece *out)
{
	const struct activity *activity = &sample->activity;
	struct stack_scan scan;

	scan_stack(signs, activity, &scan, out);
	out->cause = scan.leaf.seen[SIGN_PAGING] ? CAUSE_PAGING : enclosing_cause(&scan, out);
	if (out->cause == CAUSE_UNKNOWN)
		out->cause = running_cause(&scan, out);
	out->gets_memory = gets_memory(activity);
	if (out->in_gc)
		out->part = PART_GC;
	else if (activity->call.purpose != CALL_NONE ||
		 (activity->stack.cnt && activity->stack.frames[0]->kind == FRAME_KERNEL))
		out->part = PART_KERNEL;
	else
		out->part = scan.leaf_is_js ? PART_JS : PART_NATIVE;
}

static enum term lock_waited_on(const struct stack_scan *scan)
{
	static const enum term locks[CALL_AWAIT_CHILD + 1] = {
		[CALL_FUTEX] = TERM_FUTEX,
		[CALL_FILE_LOCK] = TERM_FILE_LOCK,
		[CALL_SLEEP] = TERM_SLEEP,
	};

	if (scan->activity->in_atomics_wait || scan->leaf.seen[SIGN_ATOMICS_WAIT])
		return TERM_ATOMICS_WAIT;
	return locks[scan->activity->call.purpose];
}

static bool waits_for_memory(const struct stack_scan *scan, const struct wait_event *wait)
{
	/* A fault may also sleep on a lock, which the kernel's frames tell apart. */
	return scan->leaf.seen[SIGN_PAGING] ||
	       (wait->reason == WAIT_PAGE_FAULT && !scan->has_kernel_names);
}

/*
 * Native code that JavaScript has called waits for a peer, as a synchronous database or HTTP client
 * does. An epoll tells less: it is a nested libuv loop, which may wait for a child or a timer.
 */
static bool waits_for_peer(const struct stack_scan *scan)
{
	const struct system_call *call = &scan->activity->call;

	if (call->purpose == CALL_POLL)
		return scan->has_js && call->name && !text_starts_with(call->name, "epoll");
	return call->descriptor == DESCRIPTOR_SOCKET;
}

static void classify_sleep(const struct stack_scan *scan, const struct wait_event *wait,
			   struct time_piece *out)
{
	const struct system_call *call = &wait->activity.call;
	enum term lock = lock_waited_on(scan);
	bool io = is_transfer(call) || call->purpose == CALL_FILE || waits_for_peer(scan);

	if (waits_for_memory(scan, wait)) {
		out->cause = CAUSE_PAGING;
		out->part = PART_IO_WAIT;
		return;
	}
	out->part = out->in_gc ? PART_GC
		    : lock     ? PART_LOCK_WAIT
		    : io       ? PART_IO_WAIT
			       : PART_OTHER_WAIT;
	out->cause = enclosing_cause(scan, out);
	if (out->cause != CAUSE_UNKNOWN)
		return;
	if (lock)
		out->cause = with_term(out, EVIDENCE_WAITED_ON, lock,
				       with_call(out, call, CAUSE_LOCK_WAIT));
	else if (io)
		out->cause = with_call(out, call, CAUSE_SYNC_IO);
	else
		out->texts[EVIDENCE_SEEN] = call->name ?: "a wait";
}

void classify_wait(struct sign_cache *signs, const struct wait_event *wait, struct time_piece *out)
{
	static const struct {
		enum cause cause;
		enum breakdown_part part;
		enum term stopped_by;
	} held_back[] = {
		[WAIT_RUN_QUEUE] = { CAUSE_STARVED, PART_RUN_QUEUE, TERM_NONE },
		[WAIT_THROTTLED] = { CAUSE_THROTTLED, PART_THROTTLED, TERM_NONE },
		[WAIT_STOPPED_BY_SIGNAL] = { CAUSE_STOPPED, PART_STOPPED, TERM_SIGNAL },
		[WAIT_STOPPED_BY_DEBUGGER] = { CAUSE_STOPPED, PART_STOPPED, TERM_DEBUGGER },
		[WAIT_FROZEN] = { CAUSE_STOPPED, PART_STOPPED, TERM_FREEZER },
	};
	struct stack_scan scan;

	if (wait->reason == WAIT_SLEEP || wait->reason == WAIT_PAGE_FAULT) {
		scan_stack(signs, &wait->activity, &scan, out);
		classify_sleep(&scan, wait, out);
		return;
	}
	if (wait->reason == WAIT_RUN_QUEUE && wait->activity.in_gc) {
		scan_stack(signs, &wait->activity, &scan, out);
		out->cause = enclosing_cause(&scan, out);
		out->part = PART_RUN_QUEUE;
		return;
	}
	*out = (struct time_piece){ .cause = held_back[wait->reason].cause,
				    .part = held_back[wait->reason].part,
				    .stack = wait->activity.stack,
				    .signs = signs };
	out->terms[EVIDENCE_STOPPED_BY] = held_back[wait->reason].stopped_by;
	out->texts[EVIDENCE_HELD_BY] = wait->held_by;
}
