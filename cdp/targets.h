/* Lists the threads behind an inspector's port, and connects to them. */
#pragma once

#include "cdp/session.h"
#include "core/memory.h"

#define CDP_TARGET_MAX 1024

/* The texts are valid UTF-8, and empty where the peer gave none. */
struct cdp_target {
	char id[64]; /* for a worker, what cdp_session_of_worker() takes */
	char title[256], url[512], type[32];
	char path[128]; /* of the WebSocket; empty for a worker */
	uint64_t thread_id; /* of a worker: its threadId */
};

typedef ARRAY_OF(struct cdp_target) cdp_targets;

/* Appends what /json/list names: at least one. A refused connection is retried for a while. */
int cdp_targets_fetch(const struct cdp_address *address, cdp_targets *out, struct diag *d);
/* The same from the text of that list. False if it is no such list, or an empty one. */
bool cdp_targets_parse(const char *text, cdp_targets *out);
/* Appends the workers, oldest first. From then on, sessions with them can be made. */
int cdp_targets_add_workers(struct cdp_session *main_thread, cdp_targets *out, struct diag *d);
/* Leaves no session with any of them. Not for a session that has listed its workers. */
bool cdp_has_workers(struct cdp_session *main_thread);

/* Connects to a target that has a path. */
int cdp_connect(const struct cdp_address *address, const struct cdp_target *target,
		struct cdp_session **out, struct diag *d);
