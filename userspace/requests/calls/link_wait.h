/* Begins and ends the waits on an outgoing connection: whose they are, and how they are reported.
 */
#pragma once

#include "userspace/requests/calls/peer_link.h"

struct outbound_wait link_wait_begin(struct outbound *outbound, struct peer_link *connection,
				     enum wait_kind kind, const struct transfer_record *record);
void link_wait_end(struct outbound *outbound, struct peer_link *connection,
		   struct outbound_wait *wait, struct ending ending, struct slow_io_event draft);
/* The latest read ends it. */
void link_wait_end_call(struct outbound *outbound, struct peer_link *connection,
			struct outbound_wait *call, struct slow_io_event draft);
/* For a read that the protocol cannot be given, after which it starts afresh. */
void link_wait_end_calls(struct outbound *outbound, struct peer_link *connection,
			 const char *error);
/* No callback of this connection runs, so nobody is resumed. */
void link_wait_give_up_all(const struct outbound *outbound, const struct peer_link *connection,
			   uint64_t end_ns);
