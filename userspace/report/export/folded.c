/* Folded stacks: "outer;inner 1234", weighed in microseconds. */
#include <inttypes.h>

#include "core/clock.h"
#include "userspace/report/export/exports.h"
#include "userspace/report/terminal.h"
#include "userspace/report/view.h"

/* The format has no escapes: a semicolon would end the frame, and a newline the stack. */
static void put_text(FILE *out, const char *text)
{
	while (*text) {
		struct glyph glyph = terminal_next_glyph(&text);

		fputs(glyph.text[0] == ';' ? ":" : glyph.text, out);
	}
}

static void put_frame(FILE *out, const struct frame *frame)
{
	put_text(out, view_function_name(frame));
	if (frame->kind != FRAME_JS || !frame->url || !frame->url[0])
		return;
	fputs(" (", out);
	put_text(out, frame->url);
	fprintf(out, ":%u)", frame->defined_at.line);
}

/* `loop` is NULL where it need not be named. */
static void put_stacks(FILE *out, const struct call_tree *tree, const uint64_t *self_ns,
		       const struct loop_id *loop)
{
	struct call_chain chain = { 0 };

	for (uint32_t node = 1; node < tree->nodes.cnt; node++) {
		if (self_ns[node] < NS_PER_US)
			continue;
		if (loop && loop->role == LOOP_WORKER)
			fprintf(out, "pid %d worker %d;", real_id(loop->pid), real_id(loop->tid));
		else if (loop)
			fprintf(out, "pid %d;", real_id(loop->pid));
		call_tree_chain(tree, node, &chain);
		array_for_each(step, &chain) {
			put_frame(out, call_tree_frame(tree, *step));
			fputc(*step == node ? ' ' : ';', out);
		}
		fprintf(out, "%" PRIu64 "\n", self_ns[node] / NS_PER_US);
	}
	array_free(&chain);
}

void folded_export(FILE *out, const struct report *report, const struct timeline *timeline)
{
	struct call_tree functions;
	uint32_t *moved = call_tree_by_function(&timeline->tree, &functions);

	(void)report;
	for (size_t loop = 0; loop < timeline->loops.cnt; loop++) {
		uint64_t *self_ns = must_calloc(functions.nodes.cnt, sizeof(*self_ns));

		array_for_each(slice, &timeline->slices)
			if (slice->loop == loop)
				self_ns[moved[slice->node]] += slice->duration_ns;
		put_stacks(out, &functions, self_ns,
			   timeline->loops.cnt > 1 ? &timeline->loops.items[loop].id : NULL);
		free(self_ns);
	}
	call_tree_release(&functions);
	free(moved);
}
