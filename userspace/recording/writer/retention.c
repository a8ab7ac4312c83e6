#include "userspace/recording/writer/retention.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "core/clock.h"

/* Dropping a shard frees about this part of either limit. */
#define SHARDS_PER_LIMIT 8
#define SHARD_MAX_SZ (8 * MIB)
#define SHARD_MIN_NS (15 * NS_PER_S)
#define SHARD_MAX_NS (3600 * NS_PER_S)
#define FULL_DISK_REMINDER_NS (600 * NS_PER_S)

/* A busy loop is sampled every 10 ms. */
static const struct {
	unsigned int used_percent;
	uint64_t thinned_to_ns;
} thinning_steps[] = {
	{ 50, 40 * NS_PER_MS },
	{ 75, 100 * NS_PER_MS },
};

size_t retention_shard_sz(const struct retention *retention)
{
	uint64_t writer_cnt = MAX(retention->writer_cnt, 1);
	uint64_t share_sz = retention->max_sz ? retention->max_sz / writer_cnt : UINT64_MAX;

	if (retention->has_filled_disk)
		share_sz = MIN(share_sz,
			       MAX(retention->most_stored_sz / writer_cnt, RETENTION_SIZE_MIN));
	return MIN(share_sz / SHARDS_PER_LIMIT, SHARD_MAX_SZ);
}

/* Each shard repeats its definitions, yet a short recording must not depend on a single one. */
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

static void drop(struct retention *retention, const struct kept_shard *shard, bool is_for_budget,
		 const char *why)
{
	const char *name = spool_folder_name(shard->folder);

	/* One that was renamed meanwhile stays. */
	if (shard->is_last && retention->log.warn &&
	    !faccessat(spool_dir_fd(retention->spool), name, F_OK, AT_EACCESS))
		warner_say(&retention->log, WARNING_OTHER, "dropping %s, which is %s", name, why);
	retention->used_sz -= shard->sz;
	spool_remove_oldest(shard->folder, is_for_budget);
}

static void forget_oldest(struct retention *retention, size_t cnt)
{
	struct kept_shard *shards = retention->finished.items;

	retention->finished.cnt -= cnt;
	if (cnt)
		memmove(shards, shards + cnt, retention->finished.cnt * sizeof(*shards));
}

void retention_make_room(struct retention *retention, size_t sz, uint64_t now_ns)
{
	size_t cnt = 0;

	retention->used_sz += sz;
	array_for_each(shard, &retention->finished) {
		if (retention->max_sz && retention->used_sz > retention->max_sz)
			drop(retention, shard, true, "the oldest, to stay within --max-size");
		else if (retention->retain_ns &&
			 shard->end_ns + (int64_t)retention->retain_ns < (int64_t)now_ns)
			drop(retention, shard, true, "older than --retain");
		else
			break;
		cnt++;
	}
	forget_oldest(retention, cnt);
}

static void warn_of_wait(struct retention *retention, uint64_t now_ns)
{
	if (retention->warned_of_wait_ns &&
	    now_ns < retention->warned_of_wait_ns + FULL_DISK_REMINDER_NS)
		return;
	retention->warned_of_wait_ns = now_ns;
	warner_say(&retention->warner, WARNING_DISK,
		   "the disk is full, and recording waits for room; free some, "
		   "or what happens meanwhile may be lost");
}

bool retention_relieve_disk(struct retention *retention, uint64_t now_ns)
{
	struct spool_status status = spool_status(retention->spool);
	const struct kept_shard *oldest = retention->finished.items;

	retention->most_stored_sz = MAX(retention->most_stored_sz, status.stored_sz);
	if (!status.is_stuck)
		return true;
	retention->has_filled_disk = true;
	if (status.removal_cnt || !retention->finished.cnt ||
	    status.stored_sz <=
		    oldest->sz - retention->shard_overhead_sz + retention->most_stored_sz / 2) {
		warn_of_wait(retention, now_ns);
		return false;
	}
	if (!retention->warned_of_dropping)
		warner_say(&retention->warner, WARNING_DISK,
			   "the disk is full, so the oldest shards make room; "
			   "free some, or give a --max-size that fits");
	retention->warned_of_dropping = true;
	drop(retention, oldest, false, "the oldest, since the disk is full");
	forget_oldest(retention, 1);
	return true;
}

void retention_end_shard(struct retention *retention, struct kept_shard shard)
{
	if (retention->max_sz || retention->retain_ns)
		*array_push(&retention->finished) = shard;
}
