/* Follows one loop's questions to c-ares: dns.resolve() and its kin, which use no thread. */
#pragma once

#include "userspace/requests/calls/operation.h"

struct resolver_watch {
	const struct io_origin *origin;
	struct dns_query *queries; /* the oldest first; NULL at first */
};

void resolver_watch_release(struct resolver_watch *resolver);

void resolver_watch_take_query(struct resolver_watch *resolver,
			       const struct query_sent_record *record);
void resolver_watch_take_answer(struct resolver_watch *resolver,
				const struct query_answered_record *record);
void resolver_watch_look(struct resolver_watch *resolver, uint64_t known_ns);
/* Reports the slow ones that are still open, and had no answer at `unready_ns`. */
void resolver_watch_report_open(struct resolver_watch *resolver, uint64_t unready_ns);
