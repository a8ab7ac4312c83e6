/*
 * The queue of one signal, and the thread that sends it in batches and retries. Whoever adds to it
 * shares only a lock with that thread, which never holds it while it waits for the collector.
 */
#pragma once

#include "userspace/server/otlp/counts.h"
#include "userspace/server/otlp/settings.h"

struct otlp_sender;

/*
 * Takes over the endpoint, also if it fails. For a live run, a full queue drops what comes. For a
 * recording it waits, and gives up altogether once one batch has not got through.
 */
int otlp_sender_start(struct otlp_endpoint *endpoint, bool is_live, struct otlp_sender **out,
		      struct diag *d);

/* Whether these records may be added. If not, they have been counted as dropped. */
bool otlp_sender_make_room(struct otlp_sender *sender, size_t cnt);
/* As otlp_batch_add(). */
void otlp_sender_add(struct otlp_sender *sender, const byte_list *resource, byte_list record);

struct otlp_counts otlp_sender_counts(struct otlp_sender *sender);
/* The latest problem since the last call, as a warning. False if there was none. */
bool otlp_sender_take_problem(struct otlp_sender *sender, struct diag *out);
const char *otlp_sender_url(const struct otlp_sender *sender);

/* Nothing more will be added: what is queued is sent now, until the deadline. */
void otlp_sender_close(struct otlp_sender *sender, uint64_t deadline_ns);
/* After that: waits until all is sent or the deadline has come, and counts the rest as dropped. */
void otlp_sender_await(struct otlp_sender *sender);
/* After that. A thread that still waits for the collector is left to the program's exit. */
void otlp_sender_free(struct otlp_sender *sender);
