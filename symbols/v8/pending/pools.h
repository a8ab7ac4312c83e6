/* The pools of connections that are known, and their state. */
#pragma once

#include "symbols/v8/pending/lists.h"
#include "symbols/v8/pending/pending.h"

/* Of one Agent. */
#define POOL_ORIGINS_MAX 32

struct pool_row;

/* Its words are good until the next collection. */
struct pool_reading {
	struct v8_pool pool;
	const struct pool_row *row;
	uint64_t queue, lent;
};

struct pool_readings {
	size_t cnt;
	struct pool_reading items[POOL_ORIGINS_MAX];
};

bool shape_is_of_pool(const struct v8_shape *shape);
/* False if no pool lies there. One that is empty, or has neither limit nor waiter, is left out. */
bool pools_read(struct v8_pending *reader, uint64_t object, struct pool_readings *out);
/* For each of the first waiters: a promise, or else a function or an object that leads to them. */
void pool_read_waiters(struct v8_pending *reader, const struct pool_reading *pool, size_t max_cnt,
		       struct list_copy *out);
/* The connections that it has lent out, if it has no free one. */
void pool_read_connections(struct v8_pending *reader, const struct pool_reading *pool,
			   struct list_copy *out);
