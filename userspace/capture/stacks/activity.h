/* Turns a capture into the named activity that events carry. */
#pragma once

#include "core/event.h"
#include "symbols/named_stack.h"
#include "userspace/capture/stacks/async_stack.h"
#include "userspace/capture/stacks/job_reader.h"
#include "userspace/capture/watched.h"

/* An activity, and the storage that it points into. */
struct named_activity {
	struct activity activity;
	struct named_stack stack;
	struct async_frames async_frames;
	struct job_answer answer;
	char path[CAPTURE_PATH_SZ + 8];
	char regex[V8_STRING_COPY_SZ];
	bool has_refused; /* the catalog had no room for some frames; only then is `capture` set */
	struct capture capture;
};

/* How long a loop's turn has been, by its samples and waits. All zeroes to begin with. */
struct turn_age {
	uint64_t turn, ns;
};

void activity_name(const struct watched_loop *loop, const struct capture *capture,
		   struct named_activity *out);
/* Names the frames that the catalog refused earlier, if this claim makes room for them. */
void activity_claim_names(const struct watched_loop *loop, struct named_activity *named,
			  struct name_claim claim);

/* For a sample or a wait of `ns` that is about to be sent. */
static inline struct name_claim turn_age_claim(struct turn_age *age, uint64_t turn, uint64_t ns)
{
	*age = (struct turn_age){ turn, (turn && turn == age->turn ? age->ns : 0) + ns };
	return (struct name_claim){ age->ns, ns, false };
}

static inline struct activity activity_unknown(void)
{
	return (struct activity){ .call.fd = -1 };
}
