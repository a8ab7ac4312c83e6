/* Sends the requests that have ended: all as sums by route, the slow and failed ones in full. */
#pragma once

#include "userspace/requests/attribution.h"
#include "userspace/requests/calls/call_book.h"

struct ledger;

/* All arguments must outlive the result. */
struct ledger *ledger_new(const struct loop_outlet *outlet, struct request_book *book,
			  const struct attribution *attribution, uint64_t threshold_ns,
			  uint64_t slow_ns);
void ledger_free(struct ledger *ledger);
struct call_book *ledger_calls(const struct ledger *ledger);

/* Each event of the loop, before it is sent. For a stall, sends whose work it was. */
void ledger_observe(struct ledger *ledger, const struct event *event);
/* Before the last ledger_settle(): ends the open requests, as unfinished. */
void ledger_stop(struct ledger *ledger, uint64_t now_ns);
/* Whether ledger_settle() will send the sums, with these arguments. */
bool ledger_sums_are_due(const struct ledger *ledger, uint64_t now_ns, bool last);
/* Once the stalls up to this time have been observed. The last time, nothing is kept back. */
void ledger_settle(struct ledger *ledger, uint64_t now_ns, bool last);
