/* One loop's outgoing connections, and what is known of each. Private to outbound.c and its parts.
 */
#pragma once

#include "core/hash.h"
#include "userspace/requests/calls/fetch_calls.h"
#include "userspace/requests/calls/outbound.h"

#define OPENED_HANDLE_CNT 4096
#define PEER_SZ (SOCKET_NEWS_TEXT_SZ + 8)

/* What kind of conversation a connection is. It starts as PEER_UNKNOWN. */
enum peer_kind {
	PEER_UNKNOWN, /* each write is taken for a question, and the next read for its reply */
	/*
	 * It sent data before any write: a push, or the reply to a write from before the attach.
	 * While each write follows a read in one turn, it may only acknowledge a push. Any other
	 * write leads back to PEER_UNKNOWN.
	 */
	PEER_SPOKE_FIRST,
	PEER_TAKES_CALLS, /* a protocol finds its calls and responses */
	PEER_PUSHES, /* a subscription, a WebSocket, or HTTP/2. Final: nothing is timed */
};

/* How much reason there is to expect a reply to a write. It only rises. */
enum peer_evidence {
	EVIDENCE_NONE, /* open since before the attach, and silent so far */
	EVIDENCE_JUST_CONNECTED,
	EVIDENCE_HAS_SENT, /* some byte, perhaps only of a TLS handshake */
	EVIDENCE_HAS_REPLIED,
};

enum wait_kind {
	AWAITS_NOTHING,
	AWAITS_CONNECTION,
	AWAITS_REPLY, /* whatever is read next */
	AWAITS_RESPONSE, /* the one with the call's id */
};

struct outbound_wait {
	enum wait_kind kind;
	struct operation operation;
	bool is_charged; /* its request has ended, and has been charged with it */
	uint64_t id; /* this and the rest only for AWAITS_RESPONSE */
	char method[METHOD_SZ];
	char *resource; /* host and path */
	uint64_t sent_bytes;
};

struct peer_link {
	UT_hash_handle hh;
	int fd;
	uint32_t inode; /* 0 until a transfer has been seen */
	char peer[PEER_SZ];
	enum peer_kind peer_kind;
	enum peer_evidence evidence;
	struct protocol_session session;
	struct database_link *database; /* NULL unless its calls are a database's */
	bool is_unreadable; /* it only seemed to be such a one */
	bool is_tls, is_opener_sure;
	bool is_shared; /* several requests have waited on it at once */

	uint64_t opener_site; /* of the handle, for the first waits */
	struct operation reuse; /* who last took it from a pool, until the next write */
	uint64_t reused_turn;
	uint64_t opener_request_id; /* the SDK runs the connection's callbacks in that trace */
	uint64_t used_ns; /* 0: it has been silent since the attach */
	uint64_t read_ns, read_turn;
	uint64_t replied_ns; /* when the first part of the last answer was read */
	struct ending latest_read;
	uint64_t written_turn, unanswered_turn_cnt;
	uint64_t pipelined_cnt; /* writes that did not wait for the reply to the one before */

	struct outbound_wait wait; /* for the connect or a reply; or else the last that ended */
	ARRAY_OF(struct outbound_wait) calls; /* the open ones */
	struct outbound_wait last_call; /* that has ended; no resource: none has */
};

/* Over `wait`, and then over the calls. */
#define for_each_wait(each, connection)                                                \
	for (size_t n_ = 0;                                                            \
	     n_ <= (connection)->calls.cnt &&                                          \
	     ((each) = n_ ? &(connection)->calls.items[n_ - 1] : &(connection)->wait); \
	     n_++)

struct opened_handle {
	uint64_t handle, site;
};

struct outbound {
	const struct io_origin *origin;
	struct databases *databases;
	const struct protocol_row *protocols;
	uint64_t start_ns;
	struct probe_needs needs;
	struct peer_link *connections;
	struct opened_handle opened[OPENED_HANDLE_CNT]; /* by a hash; a later one takes the place */
	uint64_t connecting_site; /* of the next connect */
	uint64_t failed_site, failed_turn; /* Node tries a host's next address with a new handle */
	struct fetch_calls fetches;
	char peer_path[PEER_SZ]; /* of the next transfer */
};

void peer_link_free(struct peer_link *connection);
void peer_link_drop(struct outbound *outbound, struct peer_link *connection);
/* Where there are too many, the oldest makes room. */
struct peer_link *peer_link_add(struct outbound *outbound, int fd);
struct peer_link *peer_link_of(struct outbound *outbound, const struct transfer_record *record);
bool peer_link_is_pooled(const struct outbound *outbound, const struct peer_link *connection);
