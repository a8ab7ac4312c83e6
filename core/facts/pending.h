/* What a loop waits for: what keeps it alive, its suspended functions, and its pools. */
#pragma once

#include "core/diag.h"
#include "core/facts/pending_event.h"

/* Each with its JSON name, in the order in which they are shown. */
#define PENDING_KINDS(X)                                                            \
	X(PENDING_NONE, "none")                                                     \
	X(PENDING_ASYNC, "async-function")                                          \
	X(PENDING_CALLBACK, "callback") /* of then(), or in a pool's queue */       \
	X(PENDING_POOL, "pool")                                                     \
	X(PENDING_WORK, "thread-pool") /* from here on, they keep the loop alive */ \
	X(PENDING_SERVER, "server")                                                 \
	X(PENDING_ACCEPTED, "incoming-socket")                                      \
	X(PENDING_SOCKET, "socket")                                                 \
	X(PENDING_CHILD, "child")                                                   \
	X(PENDING_TIMER, "timer")                                                   \
	X(PENDING_IMMEDIATE, "immediate")                                           \
	X(PENDING_PORT, "port")                                                     \
	X(PENDING_PIPE, "pipe")                                                     \
	X(PENDING_TERMINAL, "terminal")                                             \
	X(PENDING_UDP, "udp")                                                       \
	X(PENDING_WATCHER, "file-watcher")                                          \
	X(PENDING_HANDLE, "handle")

enum pending_kind {
	PENDING_KINDS(AS_ENUM) PENDING_KIND_CNT
};

/* Whether anything still refers to the promise that a function awaits. */
enum pending_life {
	LIFE_SURE,
	LIFE_UNSURE, /* it may be garbage */
	LIFE_UNREACHABLE, /* it will never be resumed */
};

#define PENDING_TEXT_SZ 128

struct request_tally {
	char method[16]; /* empty for a unit of work that is no route */
	char route[PENDING_TEXT_SZ];
	uint64_t cnt;
};

/* Things that are alike. A text that does not apply, or is unknown, is empty. */
struct pending_item {
	enum pending_kind kind;
	uint64_t cnt;
	uint64_t age_ns; /* of the oldest timer; else 0 */
	const struct frame *frame; /* the application's innermost, else a package's; may be NULL */
	struct stack stack; /* of one of them; the item owns the list */
	char awaits[PENDING_TEXT_SZ];
	char name[PENDING_TEXT_SZ]; /* an address, a program, or a kind of work */
	ARRAY_OF(struct request_tally) requests; /* the commonest first; those that are known */
	enum pending_life life;
	uint32_t pool_number; /* from 1, within its loop: of this pool, or of the one waited for */
	struct pool_event pool; /* of a pool; its target is in `name` */
	uint64_t shortest_delay_ms, delay_ms;
	bool repeats, is_connecting;
	bool is_holder; /* as in struct suspended_event */
	bool is_responding; /* its requests have had the start of a response */
	bool is_queued; /* work that no thread of the pool has taken */
	uint64_t queued_bytes;
	int32_t child_pid; /* as the process sees it; of the first */
};

struct loop_pending {
	int32_t tid;
	ARRAY_OF(struct pending_item) items;
	uint64_t garbage_cnt; /* suspended functions that are unreachable, and were left out */
};

/*
 * Adds `item` to one that is alike, or appends it. It takes the item's stack. Returns where it
 * went, until the next call; NULL if there is no room.
 */
struct pending_item *pending_add(struct loop_pending *loop, struct pending_item item);
/* Accepts NULL, and a request with no route. */
void pending_add_requests(struct pending_item *item, const struct request_tally *request,
			  uint64_t cnt);
/* Puts first what most likely holds the service up. */
void pending_sort(struct loop_pending *loop);
/* NULL unless it waits in a pool, or is one. */
const struct pending_item *pending_pool_of(const struct loop_pending *loop,
					   const struct pending_item *item);
void pending_release(struct loop_pending *loop);
