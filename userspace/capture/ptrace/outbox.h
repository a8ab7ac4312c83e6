/* Carries one loop's events from its watcher's thread to the one that names frames and sends. */
#pragma once

#include "userspace/capture/watched.h"

struct outbox;

/* `wake_fd` is an eventfd, which is written to when a delivery should not wait. */
struct outbox *outbox_new(struct watched_loop *loop, int wake_fd);
void outbox_free(struct outbox *outbox); /* accepts NULL */

/*
 * The watcher's side. `capture` gives a sample or a wait its activity; a WAIT_SLEEP without one is
 * in the place of the wait before. Both arguments are copied, and so is the text of a warning.
 */
void outbox_post(struct outbox *outbox, const struct event *event, const struct capture *capture);
void outbox_post_turns(struct outbox *outbox, uint64_t length_ns, uint64_t cnt);
void outbox_post_busy_time(struct outbox *outbox, uint64_t busy_ns);
void outbox_post_end(struct outbox *outbox, uint64_t time_ns, struct exit_event exit);
void outbox_hurry(const struct outbox *outbox);

/* The other side: sends all that was posted, and sets the loop's ended_ns and exit. */
void outbox_deliver(struct outbox *outbox);
