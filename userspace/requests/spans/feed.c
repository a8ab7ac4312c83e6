#include "userspace/requests/spans/feed.h"

#include <string.h>

#include "core/clock.h"
#include "core/file.h"
#include "userspace/requests/spans/lease.h"

#define RENEWAL_NS (100 * NS_PER_MS)
/* V8 reserves gigabytes of addresses around the buffer, unless it is told not to. */
#define RESERVATION_MIN_PAGES (1024 * MIB / (4 * KIB))
#define FIRST_PAUSE_NS (50 * NS_PER_MS)
#define LONGEST_PAUSE_NS (10 * NS_PER_S)

struct span_feed {
	const struct node_process *node;
	struct lease lease;
	uint64_t renewed_ns;
	uint64_t mapped_page_cnt, next_search_ns, pause_ns;
	struct ring *ring; /* NULL until it is found */
	uint64_t copied_ns;
};

/* Reading the mappings of a large heap takes milliseconds, so it is done ever more rarely. */
static void search(struct span_feed *feed, bool from_now)
{
	const struct process *process = feed->node->process;
	char *statm = file_read_at(process_proc_fd(process), "statm", KIB, NULL);
	uint64_t page_cnt = statm ? strtoull(statm, NULL, 10) : 0, now_ns = clock_now_ns();
	bool has_reserved = page_cnt >= feed->mapped_page_cnt + RESERVATION_MIN_PAGES;

	free(statm);
	feed->mapped_page_cnt = page_cnt;
	if (!has_reserved && now_ns < feed->next_search_ns)
		return;
	feed->pause_ns = has_reserved || from_now ? FIRST_PAUSE_NS
						  : MIN(2 * feed->pause_ns, LONGEST_PAUSE_NS);
	feed->next_search_ns = now_ns + feed->pause_ns;

	uint64_t address = ring_find(process, feed->lease.tid);

	if (address)
		feed->ring = ring_new(process, address, feed->node->clock_offset_ns, from_now);
}

struct span_feed *span_feed_new(const struct watched_loop *loop)
{
	struct span_feed *feed = must_calloc(1, sizeof(*feed));

	feed->node = loop->owner->node;
	/* Where the thread has no /proc, the SDK does nothing. */
	if (lease_open(feed->node, loop->tid, &feed->lease))
		return feed;
	search(feed, true);

	int err = lease_renew(&feed->lease);

	if (err && loop->tid == process_pid(feed->node->process))
		warner_say(loop->owner->naming->warner, WARNING_REQUESTS,
			   "process %d: cannot ask for its spans through its /proc: %s; if it uses "
			   "the SDK, run loopscope as root or as its user",
			   loop->tid, strerror(-err));
	return feed;
}

void span_feed_free(struct span_feed *feed)
{
	ring_free(feed->ring);
	lease_close(&feed->lease);
	free(feed);
}

static void copy(struct span_feed *feed)
{
	feed->copied_ns = clock_now_ns();
	ring_copy(feed->ring, feed->copied_ns);
}

void span_feed_refresh(struct span_feed *feed)
{
	uint64_t now_ns = clock_now_ns();

	if (feed->lease.fd < 0)
		return;
	if (now_ns >= feed->renewed_ns + RENEWAL_NS) {
		feed->renewed_ns = now_ns;
		lease_renew(&feed->lease);
	}
	if (!feed->ring)
		search(feed, false);
	if (feed->ring)
		copy(feed);
}

bool span_feed_take(struct span_feed *feed, uint64_t until_ns, struct ring_record *out)
{
	if (!feed->ring)
		return false;
	/* A drain goes on into records that the kernel wrote after it began. */
	if (until_ns > feed->copied_ns && ring_is_empty(feed->ring))
		copy(feed);
	return ring_take(feed->ring, until_ns, out);
}
