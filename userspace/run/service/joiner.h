/*
 * Passes on the events of a service's recordings, one recording after the other, as if one run had
 * watched them all: on one clock, with ids that differ, and with what they share only once.
 */
#pragma once

#include "userspace/run/service/members.h"

/* As many processes with one pid as the spare bits of an id can tell apart. */
#define JOINED_RECORDINGS_MAX 500

struct joiner;

/* For the members that are chosen, of which the report covers `range`. */
struct joiner *joiner_new(const struct service *service, struct time_range range,
			  struct stored_sink sink);
/* Members come in order. Returns the sink for this one's events. */
struct stored_sink joiner_begin(struct joiner *joiner, const struct member *member);
/* Returns the id that its first process has in the report; 0 if none was seen. */
pid_t joiner_end(struct joiner *joiner);
/* Adds blind time, on the service's clock. A stretch of no length is of unknown length. */
void joiner_blind(struct joiner *joiner, enum blind_reason reason, struct time_range stretch);
/* Sends what it has held back, and frees the joiner. */
void joiner_finish(struct joiner *joiner);
