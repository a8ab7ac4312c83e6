#include "userspace/pipeline/retention.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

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
	uint64_t share_sz = retention->max_sz / MAX(retention->writer_cnt, 1);

	return retention->max_sz ? MIN(share_sz / SHARDS_PER_LIMIT, SHARD_MAX_SZ) : SHARD_MAX_SZ;
}

/* Each shard repeats its definitions, yet a short recording must not hang on a single one. */
uint64_t retention_shard_ns(const struct retention *retention, uint64_t age_ns)
{
	uint64_t ns = MIN(MAX(age_ns, SHARD_MIN_NS), SHARD_MAX_NS);

	return retention->retain_ns ? MIN(ns, retention->retain_ns / SHARDS_PER_LIMIT) : ns;
}

uint64_t retention_thinned_to_ns(const struct retention *retention)
{
	uint64_t thinned_to_ns = 0;

	for (size_t i = 0; i < ARRAY_SIZE(thinning_steps) && retention->max_sz; i++)
		if (retention->used_sz >= retention->max_sz / 100 * thinning_steps[i].used_percent)
			thinned_to_ns = thinning_steps[i].thinned_to_ns;
	return thinned_to_ns;
}

bool retention_fits_another_writer(const struct retention *retention)
{
	return !retention->max_sz || retention->writer_cnt < retention->max_sz / RETENTION_SIZE_MIN;
}

static bool must_drop(const struct retention *retention, const struct kept_shard *oldest,
		      uint64_t now_ns)
{
	return (retention->max_sz && retention->used_sz > retention->max_sz) ||
	       (retention->retain_ns &&
		oldest->end_ns + (int64_t)retention->retain_ns < (int64_t)now_ns);
}

static void tell_of_drop(const struct retention *retention, const struct kept_shard *last)
{
	const char *name = spool_folder_name(last->folder);
	bool is_full = retention->max_sz && retention->used_sz > retention->max_sz;

	/* One that was renamed meanwhile stays. */
	if (retention->log.warn &&
	    !faccessat(spool_dir_fd(retention->spool), name, F_OK, AT_EACCESS))
		warner_say(&retention->log, "dropping %s, which is %s", name,
			   is_full ? "the oldest, to stay within --max-size"
				   : "older than --retain");
}

void retention_make_room(struct retention *retention, size_t sz, uint64_t now_ns)
{
	struct kept_shard *shards = retention->finished.items;
	size_t cnt = 0;

	retention->used_sz += sz;
	for (; cnt < retention->finished.cnt && must_drop(retention, &shards[cnt], now_ns); cnt++) {
		if (shards[cnt].is_last)
			tell_of_drop(retention, &shards[cnt]);
		retention->used_sz -= shards[cnt].sz;
		spool_remove_oldest(shards[cnt].folder);
	}
	retention->finished.cnt -= cnt;
	if (cnt)
		memmove(shards, shards + cnt, retention->finished.cnt * sizeof(*shards));
}

void retention_end_shard(struct retention *retention, struct kept_shard shard)
{
	if (retention->max_sz || retention->retain_ns)
		*array_push(&retention->finished) = shard;
}
