/* What a Node process's flags say of its inspector. process.title may have overwritten some. */
#pragma once

#include "core/process.h"

#define INSPECTOR_PORT_DEFAULT 9229

struct inspector_flags {
	char host[64];
	uint16_t port; /* 0: any free one */
	bool signal_disabled; /* --disable-sigusr1 */
	bool permission_model;
	bool unlisted; /* --inspect-publish-uid leaves out http, so its URL cannot be asked for */
	bool is_cluster_worker;
};

/* The word of /proc's cmdline that stands where the script would; NULL for none, as with -e. */
const char *node_script_argument(const char *cmdline, size_t cmdline_sz);

void inspector_flags_read(const struct process *process, struct inspector_flags *out);
