/* Follows one loop's outgoing connections: their connects, calls and waits for a reply. */
#pragma once

#include "userspace/requests/calls/database.h"

struct outbound;

/* What the pointers lead to must outlive the result. */
struct outbound_options {
	const struct io_origin *origin;
	struct databases *databases;
	const struct protocol_row *protocols;
	uint64_t start_ns;
};

struct outbound *outbound_new(struct outbound_options options);
void outbound_free(struct outbound *outbound);

/* After the attribution has seen it. */
void outbound_take_transfer(struct outbound *outbound, const struct transfer_record *record);
void outbound_take_news(struct outbound *outbound, const struct socket_news_record *record);
void outbound_look(struct outbound *outbound, struct call_look look);
/* All but the need for jobs. */
void outbound_add_needs(struct outbound *outbound, struct probe_needs *needs);
/* Reports the slow waits that are still open, and had no answer at `unready_ns`. */
void outbound_report_open(struct outbound *outbound, uint64_t unready_ns);
