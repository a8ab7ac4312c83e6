/* One connection to a database, for its protocol alone. It aborts at a step that the seam forbids.
 */
#pragma once

#include "userspace/recording/format/bytes.h"
#include "userspace/requests/protocols/protocol.h"

extern const struct protocol postgres_protocol, mysql_protocol, redis_protocol, mongodb_protocol;

struct staged_call {
	char statement[STATEMENT_SZ];
	enum call_role role;
	bool is_over;
	struct database_reply reply;
};

struct database_stage {
	struct protocol_session session;
	size_t head_sz, tail_sz; /* what is copied of each read or write; head 0: all */
	bool is_unreadable;
	ARRAY_OF(struct staged_call) calls; /* by id, from 1 */
	struct bytes log; /* a word or two for each step but MESSAGE_PART, as "BEGIN; 1 ok; " */
};

enum stage_side {
	CLIENT,
	SERVER,
};

struct database_stage stage_open(const struct protocol *protocol);
void stage_feed(struct database_stage *stage, enum stage_side side, const void *bytes, size_t sz);
/* Gives the log so far, which is valid until the next step, and starts a new one. */
const char *stage_take_log(struct database_stage *stage);
void stage_close(struct database_stage *stage);
