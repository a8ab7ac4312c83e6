#include "userspace/capture/stacks/async_stack.h"

#include <string.h>

static const char *const combinators[] = {
	[REACTION_ALL] = "Promise.all",
	[REACTION_ALL_SETTLED] = "Promise.allSettled",
	[REACTION_ANY] = "Promise.any",
};

static const struct frame *name_caller(const struct stack_tools *tools, struct catalog *catalog,
				       const struct js_frame_ids *ids)
{
	const struct frame *frames[V8_INLINE_MAX];

	if (ids->script_id >= 0)
		return namer_generated(tools->namer, tools->reader,
				       &(struct v8_frame){ .ids = ids }, frames)
			       ? frames[0]
			       : frame_unnamed(FRAME_JS);
	if ((size_t)ids->literal_id >= ARRAY_SIZE(combinators) || !combinators[ids->literal_id])
		return frame_gap();
	return catalog_frame(catalog, &(struct frame){ .kind = FRAME_JS,
						       .origin = ORIGIN_BUILTIN,
						       .name = combinators[ids->literal_id] });
}

static bool has_application(struct stack stack)
{
	const struct frame *caller = stack_caller(stack);

	return caller && caller->origin == ORIGIN_APP;
}

static void append_starter(const struct stack_tools *tools, struct catalog *catalog,
			   const struct v8_starter *starter, struct async_frames *out)
{
	size_t awaiting_cnt = out->cnt;

	for (size_t i = 0; i < starter->caller_cnt; i++) {
		struct frame draft = *name_caller(tools, catalog, &starter->callers[i]);
		const struct frame *enclosing =
			starter->has_enclosing ? name_caller(tools, catalog, &starter->enclosing)
					       : NULL;

		if (enclosing && enclosing->url == draft.url) {
			draft.name = enclosing->name;
			draft.defined_at = enclosing->defined_at;
			draft.is_constructor = enclosing->is_constructor;
		}
		draft.began_work = true;
		out->frames[out->cnt++] = catalog_frame(catalog, &draft);
	}
	/* A source map may show that a bundle's function is a package's after all. */
	if (!has_application((struct stack){ out->frames, out->cnt }))
		out->cnt = awaiting_cnt;
}

struct stack async_stack_name(const struct stack_tools *tools, struct catalog *catalog,
			      const struct capture *capture, struct stack real,
			      const struct v8_starter *starter, struct async_frames *out)
{
	struct js_frame_ids ids;
	size_t cnt = MIN(capture->awaiting.sz / sizeof(ids), JOB_LINK_MAX + 1);

	for (out->cnt = 0; out->cnt < cnt; out->cnt++) {
		memcpy(&ids, capture->payload + capture->awaiting.offset + out->cnt * sizeof(ids),
		       sizeof(ids));
		out->frames[out->cnt] = name_caller(tools, catalog, &ids);
	}
	if (starter && !has_application(real) &&
	    !has_application((struct stack){ out->frames, out->cnt }))
		append_starter(tools, catalog, starter, out);
	return (struct stack){ out->frames, out->cnt };
}
