/* Follows one loop's outgoing connections: their connects, calls and waits for a reply. */
#pragma once

#include "userspace/requests/calls/operation.h"

struct outbound;

/* `origin` must outlive the result. `has_deliveries`: NEWS_DELIVERED will come. */
struct outbound *outbound_new(const struct io_origin *origin, const struct protocol_row *protocols,
			      bool has_deliveries);
void outbound_free(struct outbound *outbound);

/* After the attribution has seen it. */
void outbound_take_transfer(struct outbound *outbound, const struct transfer_record *record);
void outbound_take_news(struct outbound *outbound, const struct socket_news_record *record);
void outbound_look(struct outbound *outbound, uint64_t known_ns);
/* Reports the slow waits that are still open, and had no answer at `unready_ns`. */
void outbound_report_open(struct outbound *outbound, uint64_t unready_ns);
