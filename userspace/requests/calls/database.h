/* Follows the calls on one loop's connections to databases, and finds who waits for each. */
#pragma once

#include "userspace/requests/calls/chains.h"

struct databases;
struct database_link;

/* Both must outlive the result. */
struct databases *databases_new(const struct io_origin *origin, struct request_book *requests);
/* After its links. */
void databases_free(struct databases *databases);

/* The loop begins another callback, or polls. */
void databases_end_callback(struct databases *databases, uint64_t time_ns);
void databases_take_jobs(struct databases *databases, const struct jobs_record *record);
/* After database_link_look() of each link. */
void databases_look(struct databases *databases, struct call_look look);
/* When a call was last written whose caller only its reply can tell; 0: never. */
uint64_t databases_jobs_wanted_ns(const struct databases *databases);

/* `session` has a database's protocol. It and `peer` must outlive the result. `opener_id` is the
 * request that surely asked for the connection, or 0. */
struct database_link *database_link_new(struct databases *databases,
					struct protocol_session *session, const char *peer,
					uint64_t opener_id);
/* Its open calls are counted, without a length. Accepts NULL. */
void database_link_free(struct database_link *link);

/* Each returns false if the bytes are not of that protocol. The link must then be freed. */
bool database_link_write(struct database_link *link, const struct transfer_record *record);
bool database_link_read(struct database_link *link, const struct transfer_record *record,
			struct ending read);
/* Its open calls fail. `ending.resumed_ns` is 0 if no callback follows. */
void database_link_close(struct database_link *link, struct ending ending, const char *error);
void database_link_look(struct database_link *link, struct call_look look);
