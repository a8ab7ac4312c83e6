#include "userspace/pipeline/retention.h"

#include <string.h>

#include "core/clock.h"

/* Dropping a shard frees about this part of either limit. */
#define SHARDS_PER_LIMIT 8
#define SHARD_MAX_SZ (8 * MIB)
#define SHARD_MIN_NS (15 * NS_PER_S)
#define SHARD_MAX_NS (3600 * NS_PER_S)

/* A busy loop is sampled every 10 ms. */
static const struct {
	unsigned int used_percent;
	uint64_t thinned_to_ns;
} thinning_steps[] = {
	{ 50, 40 * NS_PER_MS },
	{ 75, 100 * NS_PER_MS },
};

void retention_release(struct retention *retention)
{
	array_free(&retention->finished);
}

size_t retention_shard_sz(const struct retention *retention)
{
	return retention->max_sz ? MIN(retention->max_sz / SHARDS_PER_LIMIT, SHARD_MAX_SZ)
				 : SHARD_MAX_SZ;
}

/* Each shard repeats its definitions, yet a short recording must not hang on a single one. */
uint64_t retention_shard_ns(const struct retention *retention, uint64_t age_ns)
{
	uint64_t ns = MIN(MAX(age_ns, SHARD_MIN_NS), SHARD_MAX_NS);

	return retention->retain_ns ? MIN(ns, retention->retain_ns / SHARDS_PER_LIMIT) : ns;
}

static bool must_drop_oldest(const struct retention *retention, uint64_t now_ns)
{
	if (!retention->finished.cnt)
		return false;
	return (retention->max_sz && retention->used_sz > retention->max_sz) ||
	       (retention->retain_ns &&
		retention->finished.items[0].end_ns + retention->retain_ns < now_ns);
}

void retention_make_room(struct retention *retention, struct spool *spool, size_t sz,
			 uint64_t now_ns)
{
	struct kept_shard *shards = retention->finished.items;

	retention->used_sz += sz;
	retention->open_sz += sz;
	while (must_drop_oldest(retention, now_ns)) {
		retention->used_sz -= shards[0].sz;
		memmove(shards, shards + 1, --retention->finished.cnt * sizeof(*shards));
		spool_remove_oldest(spool);
	}
}

void retention_end_shard(struct retention *retention, uint64_t end_ns)
{
	if (retention->max_sz || retention->retain_ns)
		*array_push(&retention->finished) =
			(struct kept_shard){ retention->open_sz, end_ns };
	retention->open_sz = 0;
	retention->thinned_to_ns = 0;
	for (size_t i = 0; i < ARRAY_SIZE(thinning_steps) && retention->max_sz; i++)
		if (retention->used_sz >= retention->max_sz / 100 * thinning_steps[i].used_percent)
			retention->thinned_to_ns = thinning_steps[i].thinned_to_ns;
}
