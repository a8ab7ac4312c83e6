#include "userspace/capture/stacks/activity.h"

#include <fcntl.h>
#include <linux/major.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "bpf/arch/syscalls.h"
#include "core/clock.h"
#include "core/fingerprint.h"
#include "core/mask/mask.h"
#include "core/text.h"
#include "symbols/regex_shape.h"
#include "userspace/capture/stacks/input.h"

static const struct {
	const char *name;
	enum call_purpose purpose;
} calls[] = {
#define AS_CALL(name, purpose, subject) [__NR_##name] = { #name, purpose },
	SYSCALLS(AS_CALL)
};

static bool is_terminal(unsigned int major)
{
	return major == TTY_MAJOR || major == TTYAUX_MAJOR ||
	       (major >= UNIX98_PTY_SLAVE_MAJOR &&
		major < UNIX98_PTY_SLAVE_MAJOR + UNIX98_PTY_MAJOR_COUNT);
}

static enum descriptor_kind descriptor_of(const struct raw_call *raw)
{
	switch (raw->file_mode & S_IFMT) {
	case S_IFREG:
	case S_IFDIR:
		return DESCRIPTOR_FILE;
	case S_IFIFO:
		return DESCRIPTOR_PIPE;
	case S_IFSOCK:
		return DESCRIPTOR_SOCKET;
	case S_IFBLK:
		return DESCRIPTOR_DEVICE;
	case S_IFCHR:
		return is_terminal(raw->device_major) ? DESCRIPTOR_TERMINAL : DESCRIPTOR_DEVICE;
	default:
		return DESCRIPTOR_UNKNOWN;
	}
}

/* A path whose root was not reached starts with an ellipsis. */
static void join_path_parts(const struct raw_call *raw, char *out, size_t out_sz)
{
	size_t end = MIN(raw->path_sz, sizeof(raw->path)) - 1, used = 0;
	bool rooted = !end || !raw->path[end - 1];

	out[0] = '\0';
	if (!rooted)
		used = (size_t)snprintf(out, out_sz, "...");
	else if (end)
		end--;
	while (end && used < out_sz) {
		const char *before = memrchr(raw->path, '\0', end);
		size_t start = before ? (size_t)(before - raw->path) + 1 : 0;

		used += (size_t)snprintf(out + used, out_sz - used, "/%.*s", (int)(end - start),
					 raw->path + start);
		end = start ? start - 1 : 0;
	}
}

static void name_call(const struct raw_call *raw, struct named_activity *out)
{
	struct system_call *call = &out->activity.call;
	char path[sizeof(out->path)] = "";

	if (raw->number < 0)
		return;
	call->purpose = CALL_OTHER;
	if ((size_t)raw->number >= ARRAY_SIZE(calls) || !calls[raw->number].name)
		return;
	call->name = calls[raw->number].name;
	if (raw->number != __NR_fcntl || raw->arguments[1] == F_SETLKW ||
	    raw->arguments[1] == F_OFD_SETLKW)
		call->purpose = calls[raw->number].purpose;
	if (syscall_subject(raw->number) == SUBJECT_FD)
		call->fd = (int)raw->arguments[0];
	call->descriptor = descriptor_of(raw);
	if (raw->path_sz && raw->path_in_parts)
		join_path_parts(raw, path, sizeof(path));
	else
		snprintf(path, sizeof(path), "%.*s", (int)raw->path_sz, raw->path);
	mask_copy(MASK_DATA, out->path, sizeof(out->path), path);
	call->path = path[0] ? out->path : NULL;
}

/* Hashes the heap pointers above a frame, except its arguments, which may be reassigned. */
static uint32_t hash_callers(const struct capture *capture, size_t raw_index, uint64_t seed)
{
	const struct raw_window *base = &capture->base;
	uint64_t fp = capture->frames[raw_index].fp, hash = fingerprint_word(0, seed);
	uint16_t argument_cnt =
		(uint16_t)capture_word(capture, base, fp + FRAME_SLOT(argument_cnt));
	uint64_t from = fp + JS_FRAME_FIRST_ARGUMENT + argument_cnt * WORD_SZ;

	for (uint64_t at = saturating_sub(from, base->address); at + WORD_SZ <= base->sz;
	     at += WORD_SZ) {
		uint64_t word;

		memcpy(&word, capture->payload + base->offset + at, sizeof(word));
		if (word & 1)
			hash = fingerprint_word(hash, word);
	}
	return MAX((uint32_t)(hash >> 32), JOB_NONE + 1);
}

/*
 * Sets `job` and `drain`, so that one long callback is not taken for many short ones.
 * Node gives each timer, tick and I/O callback its own async id, but not each promise job. There,
 * the frames that called the job serve: they do not change while it runs, and they point at the
 * job's own objects. A collection that moves those changes the fingerprint once or twice, which is
 * far from the dozens that make a verdict.
 */
static void job_fingerprint(const struct capture *capture, const struct named_stack *stack,
			    struct activity *activity)
{
	if (capture->js_entry_fp && !capture->reached_entry)
		return;
	activity->job = activity->drain = JOB_NONE;
	for (size_t i = stack->cnt; i-- > 0;) {
		const struct frame *frame = stack->frames[i];

		if (frame->kind != FRAME_JS || stack->raw_indexes[i] == RAW_INDEX_NONE)
			continue;
		if (frame->origin == ORIGIN_UNKNOWN) {
			activity->job = JOB_UNKNOWN;
			return;
		}
		if (frame->origin == ORIGIN_APP || frame->origin == ORIGIN_PACKAGE) {
			activity->job =
				hash_callers(capture, stack->raw_indexes[i], capture->async_id);
			return;
		}
		if (text_equals(frame->name, "processTicksAndRejections"))
			activity->drain = hash_callers(capture, stack->raw_indexes[i], 0);
	}
}

/* A capture from the kernel or the tracer ends with its payload. */
static size_t used_sz(const struct capture *capture)
{
	size_t sz = MAX(capture->payload_sz, capture->frame_cnt * sizeof(capture->frames[0]));

	return offsetof(struct capture, payload) + MIN(sz, sizeof(capture->payload));
}

static void name_job(const struct watched_loop *loop, const struct stack_tools *tools,
		     const struct capture *capture, struct named_activity *out)
{
	struct activity *activity = &out->activity;
	bool is_answered = job_reader_answer(loop->jobs, capture->job, &out->answer);

	activity->async_stack =
		async_stack_name(tools, loop->owner->naming->catalog, capture, activity->stack,
				 is_answered ? &out->answer.starter : NULL, &out->async_frames);
	if (is_answered)
		activity->work = v8_work_describe(&out->answer.work);
}

void activity_name(const struct watched_loop *loop, const struct capture *capture,
		   struct named_activity *out)
{
	const struct watched_process *process = loop->owner;
	struct stack_tools tools = { process->namer, process->node->modules, process->unwinder,
				     loop->reader };
	struct activity *activity = &out->activity;
	uint64_t refused_cnt = namer_refused_cnt(process->namer);
	char regex[sizeof(out->regex)], shown[sizeof(out->regex)];

	*activity = activity_unknown();
	named_stack_build(&tools, capture, &out->stack);
	activity->stack = (struct stack){ out->stack.frames, out->stack.cnt };
	name_job(loop, &tools, capture, out);
	out->has_refused = namer_refused_cnt(process->namer) != refused_cnt;
	if (out->has_refused)
		memmove(&out->capture, capture, used_sz(capture));
	activity->in_native_call = capture->anchor_fp || !capture->js_entry_fp;
	activity->in_gc = capture->vm_state == V8_STATE_GC;
	activity->in_atomics_wait = capture->vm_state == V8_STATE_ATOMICS_WAIT;
	name_call(&capture->call, out);
	if (!loop->reader)
		return;
	job_fingerprint(capture, &out->stack, activity);
	timer_lists_look(loop, capture, &out->stack);
	activity->input = input_of_capture(capture, &out->stack);
	if (capture->regex.tagged &&
	    v8_reader_string(loop->reader, &capture->regex, regex, sizeof(regex))) {
		regex_shown(loop->reader, activity->stack, regex, shown, sizeof(shown));
		mask_copy(MASK_REGEX, out->regex, sizeof(out->regex), shown);
		activity->regex = out->regex;
	}
}

void activity_claim_names(const struct watched_loop *loop, struct named_activity *named,
			  struct name_claim claim)
{
	struct catalog *catalog = loop->owner->naming->catalog;

	if (named->has_refused && catalog_claim(catalog, claim))
		activity_name(loop, &named->capture, named);
	catalog_claim(catalog, (struct name_claim){ 0 });
}
