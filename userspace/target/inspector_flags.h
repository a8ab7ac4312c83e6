/* What a Node process's flags say of its inspector. inspector_agent.h has what it really holds. */
#pragma once

#include "core/process/process.h"

#define INSPECTOR_PORT_DEFAULT 9229
#define INSPECTOR_HOST_SZ 64

struct inspector_flags {
	char host[INSPECTOR_HOST_SZ];
	uint16_t port; /* 0: any free one */
	bool signal_disabled; /* --disable-sigusr1 */
	bool permission_model;
	bool unlisted; /* --inspect-publish-uid leaves out http, so its URL cannot be asked for */
	bool is_cluster_worker;
	bool may_be_incomplete; /* a title has overwritten flags, or a file may have added some */
};

/* The word of /proc's cmdline that stands where the script would; NULL for none, as with -e. */
const char *node_script_argument(const char *cmdline, size_t cmdline_sz);

void inspector_flags_read(const struct process *process, struct inspector_flags *out);
/* A numeric address of loopback, or "localhost". */
bool inspector_host_is_loopback(const char *host);
