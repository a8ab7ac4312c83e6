/*
 * One byte to choose the Node, then lies about its pools, promises and timers. The same bytes are
 * also a line of source.
 */
#include "symbols/v8/pending/pending.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/lies.h"
#include "tests/unit/support/live_heap.h"
#include "userspace/capture/pending/awaited.h"

#define SUBJECTS_MAX 5
#define POOL_CNT 4
/* A lie may say that a collection never ends. */
#define WAITS_MAX 5000

static struct subject {
	struct live_heap heap;
	struct read_counts read_counts;
} subjects[SUBJECTS_MAX];
static uint8_t subject_cnt;
static size_t wait_cnt;

static bool go_on(void *unused, uint64_t done_bytes)
{
	(void)unused;
	return done_bytes || ++wait_cnt < WAITS_MAX;
}

/* Returns the pools that it found. */
static size_t read_once(struct v8_pending *reader, enum v8_pending_depth depth)
{
	struct v8_waits waits = { 0 };
	size_t pool_cnt = v8_pending_read(reader, depth, &waits) ? 0 : waits.pools.cnt;

	array_for_each(wait, &waits.waits)
		fuzz_require(wait->cnt && wait->chain < waits.chains.cnt &&
			     waits.chains.items[wait->chain].cnt <= V8_CHAIN_MAX &&
			     wait->pool <= waits.pools.cnt && wait->request <= waits.requests.cnt);
	v8_waits_release(&waits);
	return pool_cnt;
}

/* The phases are the depths, the deepest first. A walk must come before a look at the pools. */
static size_t read_all(struct subject *subject, const char *lies, size_t sz)
{
	struct v8_pending *reader;
	size_t pool_cnt = 0;
	struct diag d;

	wait_cnt = 0;
	fuzz_require(!v8_pending_open(&subject->heap.source,
				      v8_reader_offsets(subject->heap.reader), &reader, &d));
	lies_begin(lies, sz, subject->read_counts);
	if (lies_enter(0) || !lies)
		read_once(reader, DEPTH_WHOLE);
	lies_enter(1);
	read_once(reader, DEPTH_WALK);
	if (lies_enter(2) || !lies)
		pool_cnt = read_once(reader, DEPTH_POOLS);

	struct read_counts counts = lies_end();

	if (!lies)
		subject->read_counts = counts;
	v8_pending_free(reader);
	return pool_cnt;
}

static int add_subject(char *version)
{
	if (subject_cnt == SUBJECTS_MAX)
		return 0;

	struct subject *subject = &subjects[subject_cnt];

	subject->heap = live_heap_of(version, "tests/unit/programs/waiting.js");
	subject->heap.source.pace.go_on = go_on;
	fuzz_require(read_all(subject, NULL, 0) == POOL_CNT);
	lies_seed(subject_cnt++);
	return 0;
}

static void prepare(void)
{
	fuzz_require(!official_node_each(add_subject));
}

static void run(const char *data, size_t sz)
{
	char *line = must_format("await %.*s", (int)sz, sz ? data : ""), awaited[32];

	awaited_expression(line, awaited, sizeof(awaited));
	free(line);
	if (sz)
		read_all(&subjects[(uint8_t)data[0] % subject_cnt], data + 1, sz - 1);
}

const struct harness pending_harness = { "pending", prepare, run, NULL };
