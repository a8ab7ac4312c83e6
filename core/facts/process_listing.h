/* What `loopscope ps` finds, for its renderers. All text is valid UTF-8, and is the target's. */
#pragma once

#include "core/facts/pod.h"
#include "core/process/process.h"

#define CONTAINER_ID_SZ 65
#define CONTAINER_HOSTNAME_SZ 65

struct container {
	/* The runtime's 64 digits, or else a namespace such as "pid:[4026532201]". Empty: none. */
	char id[CONTAINER_ID_SZ];
	char hostname[CONTAINER_HOSTNAME_SZ]; /* empty unless it has one of its own */
	struct pod pod;
};

struct listed_process {
	pid_t pid, parent, own_pid;
	char *version; /* NULL if unknown */
	char *title;
	struct container container;
	double cpu_percent; /* of one CPU */
	uint64_t rss_bytes;
};

struct process_listing {
	ARRAY_OF(struct listed_process) processes; /* the busiest first */
	uint64_t interval_ns; /* over which CPU was measured */
	size_t denied_cnt; /* processes that might be Node, but may not be looked into */
};
