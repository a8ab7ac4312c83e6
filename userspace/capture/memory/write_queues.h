/*
 * Finds the writes that wait for a slow peer. libuv holds only the write that is under way; those
 * behind it are in the stream's JavaScript object.
 */
#pragma once

#include "userspace/capture/watched.h"

/* All zeroes to begin with. */
struct write_queue_meter {
	uint64_t next_ns;
	uint64_t waiting_wrap; /* of the stream that had the most at the last look */
	char peer[64]; /* of that */
};

/* Sends the fullest queue of the loop, if a look is due. */
void write_queues_look(struct write_queue_meter *meter, const struct watched_loop *loop);
