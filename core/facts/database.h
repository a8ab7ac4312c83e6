/* What a database call is, as its protocol shows it. Recordings store these: only append. */
#pragma once

/* Of a statement's shape, which is UTF-8, with its NUL. */
#define STATEMENT_SZ 256
/* Of an error's code, such as "23505", "1213" or "WRONGTYPE". Its message is never kept. */
#define ERROR_CODE_SZ 16

enum call_role {
	ROLE_QUERY, /* the application's own work */
	ROLE_FETCH, /* the next batch of a cursor, so it repeats by design */
	ROLE_WAIT, /* it waits by design, as BLPOP does, so it is never slow */
	ROLE_TRANSACTION, /* BEGIN, COMMIT, MULTI and their like */
	ROLE_PREPARE, /* it only readies a statement, which a later call runs */
	ROLE_UPKEEP, /* handshakes, authentication, pings and a session's settings */
};

/* What the server holds for a connection between calls. */
enum session_state {
	SESSION_UNKNOWN,
	SESSION_IDLE,
	SESSION_IN_TRANSACTION,
	SESSION_LISTENING, /* for notifications or a subscription, so it is kept on purpose */
};
