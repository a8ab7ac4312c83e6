/* Turns the nodes of profiles into frames, with the source lines that the target has read out. */
#pragma once

#include "core/catalog.h"
#include "core/process/process.h"
#include "userspace/capture/inspector/line_work.h"
#include "userspace/capture/inspector/v8_profile.h"

struct sources;

/* Without a `process`, no source map is read. All arguments must outlive the result. */
struct sources *sources_new(struct catalog *catalog, const struct process *process,
			    const struct warner *warner);
void sources_free(struct sources *sources); /* accepts NULL */

/* The hottest lines of `profile` that have not been read, as source_reader.js takes them. */
cJSON *sources_wanted(const struct sources *sources, const struct v8_profile *profile);
/* `texts` is the target's answer to `wanted`. */
void sources_learn(struct sources *sources, const cJSON *wanted, const cJSON *texts);

/* `loops` lists functions that the target was seen in, and that its profile may be blind to. */
void sources_learn_loops(struct sources *sources, const cJSON *loops);

/* The function whose loop really ran at a line, where V8 charges that time to the caller. */
struct hidden_loop {
	const struct frame *frame; /* NULL if none is known */
	const struct line_reading *reading; /* of all its lines */
};

struct hidden_loop sources_hidden_loop(const struct sources *sources,
				       const struct v8_profile_node *node,
				       const struct line_ticks *line);
/* What a line of a script's node does. The result lasts until the next sources_learn(). */
const struct line_reading *sources_reading(const struct sources *sources,
					   const struct v8_profile_node *node,
					   const struct line_ticks *line);
/* For a node of any kind. `line` may be 0. */
const struct frame *sources_frame(struct sources *sources, const struct v8_profile_node *node,
				  uint32_t line);
/* That of the node's parent, at the line that calls the node, if there is just one. */
const struct frame *sources_caller(struct sources *sources, const struct v8_profile_node *node);
/* What stands for the builtin that does such work; NULL if nothing does. */
const struct frame *sources_builtin(struct sources *sources, const struct line_reading *reading);

/* Of the application or a package. */
bool node_is_users(const struct v8_profile_node *node);
/* Whether the frames that follow may take the room that the catalog keeps for stalls. */
void sources_claim_names(struct sources *sources, bool of_stall);
