/*
 * pprof's profile.proto, gzipped. The items of a repeated field need not be adjacent, so each part
 * is written as it is met, after the strings that it needs.
 */
#include <string.h>

#include "userspace/report/export/exports.h"
#include "userspace/report/protobuf.h"
#include "userspace/report/view.h"

/* Field numbers. Those of the small messages are the positions in their lists of numbers. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME_NANOS = 9,
	PROFILE_DURATION_NANOS = 10,
	PROFILE_DEFAULT_SAMPLE_TYPE = 14,
	SAMPLE_LOCATION_ID = 1,
	SAMPLE_VALUE = 2,
	SAMPLE_LABEL = 3,
	LOCATION_ID = 1,
	LOCATION_LINE = 4,
};

enum fixed_string {
	STRING_EMPTY,
	STRING_NANOSECONDS,
	STRING_CPU,
	STRING_OFF_CPU,
	STRING_WALL,
	STRING_PID,
	STRING_TID,
	STRING_BYTES,
	STRING_ALLOCATED,
	STRING_KEPT,
	FIXED_STRING_CNT,
};

static const char *const fixed_strings[FIXED_STRING_CNT] = {
	"",    "nanoseconds", "cpu",   "off_cpu",     "wall",
	"pid", "tid",	      "bytes", "alloc_space", "kept_space",
};

struct pprof {
	FILE *out;
	byte_list pending; /* fields of the profile that are not yet written */
	uint64_t string_cnt;
	size_t value_cnt; /* of each sample: the bytes are left out where none were sampled */
	uint64_t frame_cnt; /* of the trees before the one that is being written */
};

static void put_number_list(byte_list *message, uint32_t field, const uint64_t *numbers, size_t cnt)
{
	byte_list inner = { 0 };

	for (size_t i = 0; i < cnt; i++)
		if (numbers[i])
			protobuf_put_number(&inner, (uint32_t)i + 1, numbers[i]);
	protobuf_put_message(message, field, &inner);
}

/* A message whose fields 1, 2, ... are these numbers. */
#define put_numbers(message, field, ...)                                   \
	put_number_list(message, field, (const uint64_t[]){ __VA_ARGS__ }, \
			ARRAY_SIZE(((const uint64_t[]){ __VA_ARGS__ })))

static void flush(struct pprof *pprof)
{
	fwrite(pprof->pending.items, 1, pprof->pending.cnt, pprof->out);
	pprof->pending.cnt = 0;
}

static uint64_t put_string(struct pprof *pprof, const char *text)
{
	protobuf_put_bytes(&pprof->pending, PROFILE_STRING, text, strlen(text));
	return pprof->string_cnt++;
}

/* The ids of locations and functions are the indexes of frames, counted from 1. */
static void put_frame(struct pprof *pprof, const struct call_frame *entry, uint64_t id)
{
	const struct frame *frame = entry->frame;
	uint64_t function = pprof->frame_cnt + entry->function + 1;
	byte_list location = { 0 };

	if (function == id) {
		uint64_t name = put_string(pprof, view_function_name(frame));
		uint64_t file = frame->url ? put_string(pprof, frame->url) : STRING_EMPTY;

		/* With a system name, pprof would strip what looks like C++ from the name. */
		put_numbers(&pprof->pending, PROFILE_FUNCTION, id, name, STRING_EMPTY, file,
			    frame->defined_at.line);
	}
	protobuf_put_number(&location, LOCATION_ID, id);
	put_numbers(&location, LOCATION_LINE, function, view_position(frame).line);
	protobuf_put_message(&pprof->pending, PROFILE_LOCATION, &location);
	flush(pprof);
}

static void put_frames(struct pprof *pprof, const struct call_tree *tree)
{
	for (size_t i = 0; i < tree->frames.cnt; i++)
		put_frame(pprof, &tree->frames.items[i], pprof->frame_cnt + i + 1);
}

/* In the order of the sample types. */
enum value {
	VALUE_CPU,
	VALUE_OFF_CPU,
	VALUE_WALL,
	VALUE_ALLOCATED,
	VALUE_KEPT,
	VALUE_CNT
};

struct node_time {
	uint64_t cpu_ns, off_cpu_ns;
};

static void put_sample(struct pprof *pprof, const struct call_tree *tree, uint32_t node,
		       const uint64_t values[VALUE_CNT], const struct loop_id *loop)
{
	byte_list sample = { 0 }, packed = { 0 };

	for (; node != CALL_TREE_ROOT; node = tree->nodes.items[node].parent)
		protobuf_put_varint(&packed, pprof->frame_cnt + tree->nodes.items[node].frame + 1);
	protobuf_put_message(&sample, SAMPLE_LOCATION_ID, &packed);
	for (size_t i = 0; i < pprof->value_cnt; i++)
		protobuf_put_varint(&packed, values[i]);
	protobuf_put_message(&sample, SAMPLE_VALUE, &packed);
	put_numbers(&sample, SAMPLE_LABEL, STRING_PID, STRING_EMPTY, (uint64_t)real_id(loop->pid));
	put_numbers(&sample, SAMPLE_LABEL, STRING_TID, STRING_EMPTY, (uint64_t)real_id(loop->tid));
	protobuf_put_message(&pprof->pending, PROFILE_SAMPLE, &sample);
	flush(pprof);
}

static void put_loop(struct pprof *pprof, const struct timeline *timeline, size_t loop)
{
	const struct call_tree *tree = &timeline->tree;
	struct node_time *times = must_calloc(tree->nodes.cnt, sizeof(*times));

	array_for_each(slice, &timeline->slices) {
		struct node_time *time = &times[slice->node];

		if (slice->loop == loop)
			*(slice->off_cpu ? &time->off_cpu_ns : &time->cpu_ns) += slice->duration_ns;
	}
	for (uint32_t node = 1; node < tree->nodes.cnt; node++) {
		struct node_time time = times[node];
		const uint64_t values[VALUE_CNT] = { time.cpu_ns, time.off_cpu_ns,
						     time.cpu_ns + time.off_cpu_ns };

		if (values[VALUE_WALL])
			put_sample(pprof, tree, node, values, &timeline->loops.items[loop].id);
	}
	free(times);
}

static void put_allocations(struct pprof *pprof, const struct allocation_report *allocations)
{
	static const struct frame no_script = { .kind = FRAME_NATIVE, .name = "(no JavaScript)" };
	struct call_tree tree = call_tree_make();

	array_for_each(stack, &allocations->stacks) {
		const uint64_t values[VALUE_CNT] = { [VALUE_ALLOCATED] = stack->bytes,
						     stack->kept_bytes };
		uint32_t node = call_tree_add(&tree, stack->stack)
					?: call_tree_child(&tree, CALL_TREE_ROOT, &no_script);

		put_sample(pprof, &tree, node, values, &stack->loop);
	}
	put_frames(pprof, &tree);
	call_tree_release(&tree);
}

void pprof_export(FILE *out, const struct report *report, const struct timeline *timeline)
{
	const struct allocation_report *allocations = &report->memory.allocations;
	struct pprof pprof = { .out = gzip_stream_open(out, false),
			       .value_cnt = allocations->stacks.cnt ? VALUE_CNT : VALUE_ALLOCATED };

	for (enum fixed_string i = 0; i < FIXED_STRING_CNT; i++)
		put_string(&pprof, fixed_strings[i]);
	for (enum fixed_string type = STRING_CPU; type <= STRING_WALL; type++)
		put_numbers(&pprof.pending, PROFILE_SAMPLE_TYPE, type, STRING_NANOSECONDS);
	for (enum fixed_string type = STRING_ALLOCATED;
	     allocations->stacks.cnt && type <= STRING_KEPT; type++)
		put_numbers(&pprof.pending, PROFILE_SAMPLE_TYPE, type, STRING_BYTES);
	protobuf_put_number(&pprof.pending, PROFILE_DEFAULT_SAMPLE_TYPE, STRING_WALL);
	protobuf_put_number(&pprof.pending, PROFILE_TIME_NANOS, report->wall_start_ns);
	protobuf_put_number(&pprof.pending, PROFILE_DURATION_NANOS, report->duration_ns);
	flush(&pprof);
	put_frames(&pprof, &timeline->tree);
	for (size_t loop = 0; loop < timeline->loops.cnt; loop++)
		put_loop(&pprof, timeline, loop);
	pprof.frame_cnt = timeline->tree.frames.cnt;
	put_allocations(&pprof, allocations);
	array_free(&pprof.pending);
	fclose(pprof.out);
}
