/* Finds a loop's hottest functions. */
#include "core/hash.h"
#include "core/text.h"
#include "userspace/analysis/stalls/loop.h"

#define FUNCTIONS_MAX 8192
#define HOT_FUNCTIONS_MAX 20
/* Until all loops of a service have been added up. */
#define SERVICE_FUNCTIONS_MAX 200
#define TYPICAL_STACK_MAX 24

struct function_key {
	const char *name, *url;
	struct position defined_at;
};

struct profiled_function {
	UT_hash_handle hh;
	struct function_key key;
	uint64_t self_ns;
	/* A running majority vote keeps one line and its stack, instead of all of them. */
	const struct frame *frame;
	uint64_t lead_ns;
	struct stack stack;
};

static const struct frame collector = { .kind = FRAME_NATIVE,
					.origin = ORIGIN_RUNTIME,
					.name = "(garbage collector)" };
static const struct frame program = { .kind = FRAME_NATIVE,
				      .origin = ORIGIN_RUNTIME,
				      .name = "(program)" };
static const struct frame probe = { .kind = FRAME_NATIVE,
				    .origin = ORIGIN_RUNTIME,
				    .name = "(loopscope's probe)" };

static bool is_probe(const struct frame *frame)
{
	return frame && frame->url && text_starts_with(frame->url, OWN_SCRIPT_PREFIX);
}

static struct stack script_frames(struct stack stack)
{
	const struct frame *frames[TYPICAL_STACK_MAX];
	size_t cnt = 0;

	for (size_t i = 0; i < stack.cnt && cnt < TYPICAL_STACK_MAX; i++)
		if (stack.frames[i]->kind == FRAME_JS && stack.frames[i]->origin != ORIGIN_BUILTIN)
			frames[cnt++] = stack.frames[i];
	return stack_copy((struct stack){ frames, cnt });
}

static void free_function(struct profiled_function *function)
{
	stack_release(&function->stack);
	free(function);
}

static int hotter_function_first(const struct profiled_function *a,
				 const struct profiled_function *b)
{
	return COMPARE(b->self_ns, a->self_ns);
}

static void keep_hottest(struct profile *profile, size_t cnt)
{
	HASH_SORT(profile->functions, hotter_function_first);

	struct profiled_function *function = profile->functions, *next;

	HASH_CLEAR(hh, profile->functions);
	for (size_t rank = 0; function; function = next, rank++) {
		next = function->hh.next;
		if (rank < cnt)
			HASH_ADD(hh, profile->functions, key, sizeof(function->key), function);
		else
			free_function(function);
	}
}

void profile_add(struct profile *profile, const struct time_piece *piece, uint64_t ns)
{
	const struct frame *frame = piece->in_gc	       ? &collector
				    : is_probe(piece->running) ? &probe
				    : piece->running	       ? piece->running
							       : &program;
	struct profiled_function *function;
	struct function_key key;

	/* It is hashed as bytes. */
	memset(&key, 0, sizeof(key));
	key.name = frame->name;
	key.url = frame->url;
	key.defined_at = frame->defined_at;
	HASH_FIND(hh, profile->functions, &key, sizeof(key), function);
	if (!function) {
		if (HASH_COUNT(profile->functions) >= FUNCTIONS_MAX)
			keep_hottest(profile, FUNCTIONS_MAX / 2);
		function = must_calloc(1, sizeof(*function));
		function->key = key;
		HASH_ADD(hh, profile->functions, key, sizeof(key), function);
	}
	function->self_ns += ns;
	if (function->frame && function->frame->at.line == frame->at.line) {
		function->lead_ns += ns;
	} else if (function->lead_ns > ns) {
		function->lead_ns -= ns;
	} else {
		function->lead_ns = ns - function->lead_ns;
		function->frame = frame;
		stack_release(&function->stack);
		if (frame == piece->running)
			function->stack = script_frames(piece->stack);
	}
}

/* In a service's report a function has one row, whose share is of all its loops' time. */
static bool add_to_known(struct report *report, const struct loop_summary *loop,
			 const struct profiled_function *function)
{
	array_for_each(known, &report->hot_functions) {
		if (known->loop.role == loop->id.role &&
		    frame_same_function(known->frame, function->frame)) {
			known->self_ns += function->self_ns;
			return true;
		}
	}
	return false;
}

static void keep_hottest_of_report(struct report *report, size_t cnt)
{
	sort_descending(&report->hot_functions, self_ns);
	while (report->hot_functions.cnt > cnt)
		stack_release(&report->hot_functions.items[--report->hot_functions.cnt].stack);
}

void profile_finish_service(struct report *report)
{
	uint64_t watched_ns[LOOP_WORKER + 1] = { 0 };

	keep_hottest_of_report(report, HOT_FUNCTIONS_MAX);
	array_for_each(loop, &report->loops)
		watched_ns[loop->id.role] += loop->watched_ns;
	array_for_each(function, &report->hot_functions)
		function->percentage = percent_of(
			function->self_ns, MAX(watched_ns[function->loop.role], function->self_ns));
}

void profile_finish(struct profile *profile, const struct loop_summary *loop, struct report *report)
{
	bool is_of_service = report->service.recording_cnt;
	size_t kept_cnt = is_of_service ? SERVICE_FUNCTIONS_MAX : HOT_FUNCTIONS_MAX;

	keep_hottest(profile, kept_cnt);
	for (struct profiled_function *function = profile->functions; function;
	     function = function->hh.next) {
		if (is_of_service && add_to_known(report, loop, function))
			continue;
		*array_push(&report->hot_functions) = (struct hot_function){
			.loop = loop->id,
			.frame = function->frame,
			.self_ns = function->self_ns,
			.percentage = 100.0 * (double)function->self_ns /
				      (double)MAX(MAX(loop->watched_ns, function->self_ns), 1),
			.stack = stack_copy(function->stack),
		};
	}
	hash_free_all(profile->functions, free_function);
	keep_hottest_of_report(report, kept_cnt);
}
