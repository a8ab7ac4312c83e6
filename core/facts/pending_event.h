/*
 * What requests wait for, as the heap shows it. The events of one look have the same time and
 * thread: an EVENT_POOL for each pool of connections, each followed by an EVENT_SUSPENDED for each
 * line and route that waits in it; then, if the whole heap was read, one for each other such line.
 */
#pragma once

#include "core/frame.h"

enum pool_kind {
	POOL_NONE,
	POOL_PG,
	POOL_MYSQL2,
	POOL_MONGODB,
	POOL_SEQUELIZE,
	POOL_TARN, /* Knex's */
	POOL_GENERIC,
	POOL_HTTP_AGENT,
	POOL_UNDICI,
};

#define POOL_KIND_CNT (POOL_UNDICI + 1)

/* The package or class, as its users know it. */
static inline const char *pool_kind_name(enum pool_kind kind)
{
	static const char *const names[POOL_KIND_CNT] = {
		[POOL_NONE] = "unknown",	 [POOL_PG] = "pg",
		[POOL_MYSQL2] = "mysql2",	 [POOL_MONGODB] = "mongodb",
		[POOL_SEQUELIZE] = "sequelize",	 [POOL_TARN] = "tarn",
		[POOL_GENERIC] = "generic-pool", [POOL_HTTP_AGENT] = "http.Agent",
		[POOL_UNDICI] = "undici",
	};

	return names[kind];
}

/* A pool of connections at one moment. An Agent is a pool for each of its origins. */
struct pool_event {
	enum pool_kind kind;
	const char *target; /* "address:port" of its connections' peer; NULL if unknown */
	uint32_t limit; /* 0: none, or unknown */
	uint32_t in_use_cnt; /* lent out, or being opened */
	uint32_t free_cnt;
	uint32_t waiting_cnt;
	/* Of those in use, by the driver's own state. The rest are unknown. */
	uint32_t busy_cnt; /* with a call under way */
	uint32_t unused_cnt; /* with none */
	uint32_t opening_cnt;
	uint64_t duration_ns; /* since the last look at this loop's pools; 0 for the first */
};

/* Calls that wait at the same line, for the same route. */
struct suspended_event {
	enum pool_kind pool; /* in whose queue they are: the last EVENT_POOL's */
	uint32_t cnt; /* of a long queue, only the first are read */
	/* The awaits, or the callback, innermost first: see stack_caller(). May be empty. */
	struct stack stack;
	const char *awaits; /* as in the source, without arguments: "pool.connect()"; or NULL */
	const char *method, *route; /* NULL if unknown */
	/* Each holds another of that pool's connections. Some looks list these a second time. */
	bool is_holder;
};
