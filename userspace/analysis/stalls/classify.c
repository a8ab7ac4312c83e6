/*
 * Causes overlap, so a piece goes to the first that fits: the machine, then an operation that
 * encloses it (a require owns its reads, JSON.parse its collections), then its leaf.
 */
#include "userspace/analysis/stalls/classify.h"

#include <unistd.h>

/* The signs within some stretch of a stack, each with its outermost detail. */
struct sighting {
	bool seen[SIGN_CNT];
	const char *details[SIGN_CNT];
};

struct survey {
	const struct activity *activity;
	struct sighting leaf; /* within the innermost script */
	struct sighting callee; /* within the innermost script that is not Node's own */
	struct sighting below_app; /* within the application's innermost frame */
	struct sighting all;
	const struct frame *builtin; /* what that innermost script called */
	const struct frame *addon;
	const struct frame *named_leaf; /* in user space */
	const struct frame
		*loading; /* the top level of the module that the application asked for */
	bool has_js, has_kernel_names, leaf_is_js, app_is_hidden;
};

static void sight(struct sighting *sighting, struct frame_sign sign)
{
	sighting->seen[sign.sign] = true;
	if (sign.detail)
		sighting->details[sign.sign] = sign.detail;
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

static void note_script(struct survey *survey, struct piece *piece, const struct frame *frame)
{
	if (!piece->running)
		piece->running = frame;
	if (frame->origin == ORIGIN_UNKNOWN && !piece->culprit)
		survey->app_is_hidden = true;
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

static void note_frame(struct survey *survey, struct piece *piece, const struct frame *frame,
		       struct frame_sign sign)
{
	sight(&survey->all, sign);
	if (!piece->culprit)
		sight(&survey->below_app, sign);
	if (!piece->callback)
		sight(&survey->callee, sign);
	if (!piece->running)
		sight(&survey->leaf, sign);
	if (sign.sign == SIGN_REQUIRE && !piece->culprit)
		survey->loading = piece->callback;

	if (frame->kind == FRAME_KERNEL) {
		survey->has_kernel_names |= frame->origin != ORIGIN_UNKNOWN;
		return;
	}
	if (!survey->named_leaf && frame->origin != ORIGIN_UNKNOWN && frame->origin != ORIGIN_GAP)
		survey->named_leaf = frame;
	if (frame->kind == FRAME_NATIVE) {
		if (frame->package && !piece->running)
			survey->addon = frame;
		return;
	}
	survey->has_js = true;
	if (frame->origin != ORIGIN_BUILTIN)
		note_script(survey, piece, frame);
	else if (!piece->running && frame->name[0] != '(')
		survey->builtin = frame;
}

static void take_survey(struct sign_cache *signs, const struct activity *activity,
			struct survey *survey, struct piece *piece)
{
	*survey = (struct survey){ .activity = activity };
	*piece = (struct piece){ .stack = activity->stack };
	for (size_t i = 0; i < activity->stack.cnt; i++) {
		const struct frame *frame = activity->stack.frames[i];

		/* Nobody wants to open an Error class: the fault is where it is thrown. */
		if (frame->is_constructor && survey->all.seen[SIGN_ERROR] && !piece->callback)
			continue;
		if (i == 0)
			survey->leaf_is_js = runs_js(frame, activity);
		note_frame(survey, piece, frame, sign_of(signs, frame));
	}
	/* A frame that could not be named may be the application's, so its caller is not blamed. */
	if (survey->app_is_hidden)
		piece->culprit = piece->package_frame = NULL;
	piece->in_gc = activity->in_gc || survey->leaf.seen[SIGN_GC];
	piece->in_job_queue = survey->all.seen[SIGN_JOB_QUEUE];
	piece->texts[EVIDENCE_GC_KIND] = survey->leaf.details[SIGN_GC];
	piece->texts[EVIDENCE_LIBRARY] = survey->callee.details[SIGN_LIBRARY];
	if (survey->addon)
		piece->texts[EVIDENCE_PACKAGE] = survey->addon->package;
	else if (piece->package_frame)
		piece->texts[EVIDENCE_PACKAGE] = piece->package_frame->package;
}

/* An application's own top-level code is judged like any other, and so is the entry script's. */
static bool loads_module(const struct survey *survey, const struct piece *piece)
{
	if (survey->callee.seen[SIGN_LOADER] || survey->callee.seen[SIGN_REQUIRE])
		return true;
	if (survey->leaf.seen[SIGN_COMPILER] && survey->all.seen[SIGN_REQUIRE])
		return true;
	return survey->below_app.seen[SIGN_REQUIRE] &&
	       (piece->culprit || !survey->all.seen[SIGN_ENTRY_SCRIPT]);
}

static const char *module_being_loaded(const struct survey *survey, struct piece *piece)
{
	const struct system_call *call = &survey->activity->call;

	if (survey->loading)
		return survey->loading->package ? survey->loading->package : survey->loading->url;
	if (call->path && text_package_of(call->path, piece->package_name))
		return piece->package_name;
	return call->purpose == CALL_READ ? call->path : NULL;
}

static bool writes_to_stdout(const struct system_call *call)
{
	/* libuv opens a terminal anew, and writes to that descriptor. */
	return call->purpose == CALL_WRITE &&
	       (call->fd == STDOUT_FILENO || call->fd == STDERR_FILENO ||
		call->descriptor == DESCRIPTOR_TERMINAL);
}

static enum cause with_call(struct piece *piece, const struct system_call *call, enum cause cause)
{
	static const char *const descriptors[] = {
		[DESCRIPTOR_FILE] = "file",	[DESCRIPTOR_PIPE] = "pipe",
		[DESCRIPTOR_SOCKET] = "socket", [DESCRIPTOR_TERMINAL] = "terminal",
		[DESCRIPTOR_DEVICE] = "device",
	};

	if (call->purpose != CALL_OTHER)
		piece->texts[EVIDENCE_CALL] = call->name;
	piece->texts[EVIDENCE_PATH] = call->path;
	piece->texts[EVIDENCE_DESCRIPTOR] = descriptors[call->descriptor];
	return cause;
}

static enum cause with_text(struct piece *piece, enum evidence_text key, const char *text,
			    enum cause cause)
{
	piece->texts[key] = text;
	return cause;
}

static enum cause with_chore(const struct survey *survey, struct piece *piece)
{
	return with_text(piece, EVIDENCE_OPERATION, survey->callee.details[SIGN_CHORE],
			 CAUSE_CPU_HOG);
}

static enum cause enclosing_cause(const struct survey *survey, struct piece *piece)
{
	const struct system_call *call = &survey->activity->call;
	const struct sighting *callee = &survey->callee;

	if (loads_module(survey, piece))
		return with_text(piece, EVIDENCE_MODULE, module_being_loaded(survey, piece),
				 CAUSE_MODULE_LOAD);
	if (callee->seen[SIGN_CHILD] || call->purpose == CALL_AWAIT_CHILD)
		return with_text(piece, EVIDENCE_OPERATION, callee->details[SIGN_CHILD],
				 CAUSE_CHILD_PROCESS);
	if (callee->seen[SIGN_STDOUT] || writes_to_stdout(call))
		return with_call(piece, call, CAUSE_STDOUT);
	/* These two call back into JavaScript: to format a stack, to revive or replace a value. */
	if (survey->all.seen[SIGN_ERROR] && !callee->seen[SIGN_FILE])
		return with_text(piece, EVIDENCE_OPERATION, survey->all.details[SIGN_ERROR],
				 CAUSE_EXCEPTIONS);
	if (survey->all.seen[SIGN_JSON])
		return with_text(piece, EVIDENCE_OPERATION, survey->all.details[SIGN_JSON],
				 CAUSE_JSON);
	if (callee->seen[SIGN_CRYPTO])
		return with_text(piece, EVIDENCE_OPERATION, callee->details[SIGN_CRYPTO],
				 CAUSE_CRYPTO);
	if (callee->seen[SIGN_TLS])
		return with_text(piece, EVIDENCE_OPERATION, callee->details[SIGN_TLS],
				 CAUSE_CRYPTO);
	if (callee->seen[SIGN_COMPRESSION])
		return with_text(piece, EVIDENCE_CODEC, callee->details[SIGN_COMPRESSION],
				 CAUSE_COMPRESSION);
	if (callee->seen[SIGN_FILE])
		return with_call(piece, call, CAUSE_SYNC_IO);
	if (callee->seen[SIGN_NAME_LOOKUP])
		return with_text(piece, EVIDENCE_OPERATION, callee->details[SIGN_NAME_LOOKUP],
				 CAUSE_SYNC_IO);
	/* A snapshot asks for its collections. Any other chore may only have happened to allocate.
	 */
	if (piece->in_gc && text_equals(callee->details[SIGN_CHORE], DETAIL_HEAP_SNAPSHOT))
		return with_chore(survey, piece);
	return piece->in_gc ? CAUSE_GC : CAUSE_UNKNOWN;
}

static bool is_transfer(const struct system_call *call)
{
	return call->purpose == CALL_READ || call->purpose == CALL_WRITE;
}

static bool matches_regex(const struct survey *survey)
{
	const struct activity *activity = survey->activity;

	/* In a stripped binary the regex interpreter has no name, but its argument gives it away.
	 */
	return survey->leaf.seen[SIGN_REGEX] ||
	       (activity->regex && activity->in_native_call && activity->stack.cnt &&
		activity->stack.frames[0]->origin == ORIGIN_UNKNOWN);
}

static enum cause running_cause(const struct survey *survey, struct piece *piece)
{
	const struct activity *activity = survey->activity;
	const struct system_call *call = &activity->call;

	if (survey->callee.seen[SIGN_CHORE])
		return with_chore(survey, piece);
	if (matches_regex(survey))
		return with_text(piece, EVIDENCE_REGEX,
				 activity->regex ? activity->regex
						 : survey->leaf.details[SIGN_REGEX],
				 CAUSE_REGEX);
	/* Writing to a socket or a pipe without blocking is what a loop is for. */
	if (call->purpose == CALL_FILE ||
	    (is_transfer(call) &&
	     (call->descriptor == DESCRIPTOR_FILE || call->descriptor == DESCRIPTOR_DEVICE)))
		return with_call(piece, call, CAUSE_SYNC_IO);
	if (!survey->has_js)
		return with_text(piece, EVIDENCE_SEEN,
				 survey->named_leaf ? survey->named_leaf->name : NULL,
				 CAUSE_UNKNOWN);
	return with_text(piece, EVIDENCE_BUILTIN, survey->builtin ? survey->builtin->name : NULL,
			 CAUSE_CPU_HOG);
}

void classify_sample(struct sign_cache *signs, const struct sample_event *sample, struct piece *out)
{
	const struct activity *activity = &sample->activity;
	struct survey survey;

	take_survey(signs, activity, &survey, out);
	out->cause = survey.leaf.seen[SIGN_PAGING] ? CAUSE_PAGING : enclosing_cause(&survey, out);
	if (out->cause == CAUSE_UNKNOWN)
		out->cause = running_cause(&survey, out);
	if (out->in_gc)
		out->part = PART_GC;
	else if (activity->call.purpose != CALL_NONE ||
		 (activity->stack.cnt && activity->stack.frames[0]->kind == FRAME_KERNEL))
		out->part = PART_KERNEL;
	else
		out->part = survey.leaf_is_js ? PART_JS : PART_NATIVE;
}

static const char *lock_waited_on(const struct survey *survey)
{
	static const char *const locks[CALL_AWAIT_CHILD + 1] = {
		[CALL_FUTEX] = "futex",
		[CALL_FILE_LOCK] = "file lock",
		[CALL_SLEEP] = "sleep",
	};

	if (survey->activity->in_atomics_wait || survey->leaf.seen[SIGN_ATOMICS_WAIT])
		return "Atomics.wait";
	return locks[survey->activity->call.purpose];
}

static bool waits_for_memory(const struct survey *survey, const struct wait_event *wait)
{
	/* A fault may also sleep on a lock, which the kernel's frames tell apart. */
	return survey->leaf.seen[SIGN_PAGING] ||
	       (wait->reason == WAIT_PAGE_FAULT && !survey->has_kernel_names);
}

/*
 * Native code that JavaScript has called waits for a peer, as a synchronous database or HTTP client
 * does. An epoll tells less: it is a nested libuv loop, which may wait for a child or a timer.
 */
static bool waits_for_peer(const struct survey *survey)
{
	const struct system_call *call = &survey->activity->call;

	if (call->purpose == CALL_POLL)
		return survey->has_js && call->name && !text_starts_with(call->name, "epoll");
	return call->descriptor == DESCRIPTOR_SOCKET;
}

static void classify_sleep(const struct survey *survey, const struct wait_event *wait,
			   struct piece *out)
{
	const struct system_call *call = &wait->activity.call;
	const char *lock = lock_waited_on(survey);
	bool io = is_transfer(call) || call->purpose == CALL_FILE || waits_for_peer(survey);

	if (waits_for_memory(survey, wait)) {
		out->cause = CAUSE_PAGING;
		out->part = PART_IO_WAIT;
		return;
	}
	out->part = out->in_gc ? PART_GC
		    : lock     ? PART_LOCK_WAIT
		    : io       ? PART_IO_WAIT
			       : PART_OTHER_WAIT;
	out->cause = enclosing_cause(survey, out);
	if (out->cause != CAUSE_UNKNOWN)
		return;
	if (lock)
		out->cause = with_text(out, EVIDENCE_WAITED_ON, lock,
				       with_call(out, call, CAUSE_LOCK_WAIT));
	else if (io)
		out->cause = with_call(out, call, CAUSE_SYNC_IO);
	else
		out->texts[EVIDENCE_SEEN] = call->name ? call->name : "a wait";
}

void classify_wait(struct sign_cache *signs, const struct wait_event *wait, struct piece *out)
{
	static const struct {
		enum cause cause;
		enum breakdown_part part;
		const char *stopped_by;
	} held_back[] = {
		[WAIT_RUN_QUEUE] = { CAUSE_STARVED, PART_RUN_QUEUE, NULL },
		[WAIT_THROTTLED] = { CAUSE_THROTTLED, PART_THROTTLED, NULL },
		[WAIT_STOPPED_BY_SIGNAL] = { CAUSE_STOPPED, PART_STOPPED, "signal" },
		[WAIT_STOPPED_BY_DEBUGGER] = { CAUSE_STOPPED, PART_STOPPED, "debugger" },
		[WAIT_FROZEN] = { CAUSE_STOPPED, PART_STOPPED, "freezer" },
	};
	struct survey survey;

	if (wait->reason == WAIT_SLEEP || wait->reason == WAIT_PAGE_FAULT) {
		take_survey(signs, &wait->activity, &survey, out);
		classify_sleep(&survey, wait, out);
		return;
	}
	if (wait->reason == WAIT_RUN_QUEUE && wait->activity.in_gc) {
		take_survey(signs, &wait->activity, &survey, out);
		out->cause = enclosing_cause(&survey, out);
		out->part = PART_RUN_QUEUE;
		return;
	}
	*out = (struct piece){ .cause = held_back[wait->reason].cause,
			       .part = held_back[wait->reason].part,
			       .stack = wait->activity.stack };
	out->texts[EVIDENCE_STOPPED_BY] = held_back[wait->reason].stopped_by;
	out->texts[EVIDENCE_HELD_BY] = wait->held_by;
}
