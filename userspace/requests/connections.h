/* Follows the connections that a loop has accepted, and opens and ends their requests. */
#pragma once

#include "userspace/requests/attribution.h"

/* libuv's buffer. After a read that fills it, the client has most likely sent more. */
#define FULL_READ_SZ 65536

struct connections;

/* All must outlive the result. */
struct connections *connections_new(struct request_book *book, struct attribution *attribution,
				    const struct protocol_row *protocols);
void connections_free(struct connections *connections);

/* Any transfer: those of other sockets may show that a descriptor has been reused. */
void connections_take(struct connections *connections, const struct transfer_record *record);
/* The unanswered request that a sample shows; NULL if it is not followed. */
struct request *connections_find_request(const struct connections *connections,
					 const struct work *work);

enum http2_news {
	HTTP2_UNSEEN,
	HTTP2_FOLLOWED, /* the probes on nghttp2 have been hit */
	HTTP2_UNPROBED, /* this build has none */
};

/* Unless it is followed, the connections that speak it are counted. */
void connections_tell_of_http2(struct connections *connections, enum http2_news news);
/* After each drain: ends the answers of which only silence shows the end. */
void connections_settle(struct connections *connections, uint64_t now_ns, bool last);
