/*
 * A probe that only some calls need, but that others hit too. It is there from the start, is
 * removed once those hits are frequent, and comes back when it is needed.
 */
#pragma once

#include "userspace/capture/ebpf/probes.h"

struct spare_probe {
	struct program *program;
	const struct node_process *node;
	enum probe_handler handler;
	uint64_t function; /* 0: it cannot be probed */
	struct hook hook;
	uint64_t placed_ns; /* UINT64_MAX while it is not there */
	uint64_t window_ns, futile_cnt; /* the hits since that time that were of no use */
	uint64_t paused_until_ns;
};

/* Its first four members must be set. */
void spare_probe_place(struct spare_probe *probe);
void spare_probe_remove(struct spare_probe *probe);
/* After each drain. Even one that is needed pauses while its futile hits cost too much. */
void spare_probe_weigh(struct spare_probe *probe, uint64_t futile_cnt, bool is_needed);
