/*
 * libuv's clock moves at every poll, but also when JavaScript sets a timer, so it cannot tell a
 * loop that never sleeps from one long turn. Two things can. uv__io_poll copies the clock into a
 * local variable, the stamp, which lies 12 KB down its frame and so outlives the call unless the
 * stack grows that deep. Failing that, a callback that is still the same one has not polled. When
 * neither decides, a clock that moved counts as a poll: a stall may be missed, but none is
 * invented.
 */
#include "userspace/capture/stacks/poll_counter.h"

#include <string.h>

#include "core/clock.h"

#define SEARCH_SZ (64 * KIB)
#define SEARCH_MAX_CNT 500
#define FRESH_STAMP_MS 20
#define ONE_POLL_GAP_MAX_NS (10 * NS_PER_MS)

/* The highest copy of the clock: lower ones are registers that callees have saved. */
static uint64_t find_stamp(const struct process *process, uint64_t stack_top, uint64_t clock_ms)
{
	uint64_t words[4 * KIB / sizeof(uint64_t)], top = stack_top & ~UINT64_C(7);

	for (uint64_t at = top - sizeof(words); at >= top - SEARCH_SZ; at -= sizeof(words)) {
		if (!process_read(process, at, words, sizeof(words)))
			break;
		for (size_t i = ARRAY_SIZE(words); i--;)
			if (clock_ms - words[i] <= FRESH_STAMP_MS)
				return at + i * sizeof(words[0]);
	}
	return 0;
}

/* A location is accepted if it is found during a poll, or twice in a row. */
static void search(struct poll_counter *counter, const struct process *process, uint64_t stack_top,
		   uint64_t clock_ms, bool in_poll)
{
	uint64_t address = find_stamp(process, stack_top, clock_ms);

	if (in_poll || address == counter->candidate_address)
		counter->stamp_address = address;
	counter->candidate_address = address;
	counter->search_cnt++;
}

static struct js_entry read_entry(const struct process *process,
				  const struct capture_subject *subject)
{
	struct js_entry entry = { 0 };

	if (subject->isolate)
		entry.fp = process_read_word(process, subject->isolate + subject->v8.js_entry_sp);
	if (entry.fp) {
		entry.async_id = process_read_word(process, subject->async_id_address);
		process_read(process, entry.fp - sizeof(entry.words), entry.words,
			     sizeof(entry.words));
	}
	return entry;
}

/* A stamp is the last one or a recent time. Anything else was written by a deep call. */
static bool is_stamp(const struct poll_counter *counter, uint64_t word, uint64_t clock_ms)
{
	uint64_t since_ms = counter->clock_ms ? counter->clock_ms : clock_ms;

	return word && (word == counter->stamp_ms ||
			(word >= since_ms - FRESH_STAMP_MS && word <= clock_ms + FRESH_STAMP_MS));
}

/* For a clock that has moved, while the stamp has not or is lost. */
static bool is_same_turn(const struct poll_counter *counter, const struct js_entry *entry,
			 bool has_stamp)
{
	const struct js_entry *before = &counter->entry;

	/* An interval's callback keeps its id, but its caller is given the time. */
	if (!has_stamp)
		return entry->async_id && memcmp(entry, before, sizeof(*entry)) == 0;
	/* The first poll after slow timers may repeat the stamp, so compare the phase too. */
	return !entry->fp || entry->fp == before->fp ||
	       MAX(entry->fp, before->fp) < counter->stamp_address;
}

uint64_t poll_counter_update(struct poll_counter *counter, const struct process *process,
			     const struct capture_subject *subject, uint64_t clock_ms,
			     const struct look *look)
{
	bool clock_moved = clock_ms != counter->clock_ms;

	if (!counter->stamp_address && clock_moved && counter->search_cnt < SEARCH_MAX_CNT)
		search(counter, process, subject->stack_top, clock_ms, look->poll_entry_ns);

	uint64_t stamp_ms = process_read_word(process, counter->stamp_address);
	struct js_entry entry = read_entry(process, subject);
	bool has_stamp = is_stamp(counter, stamp_ms, clock_ms);

	if ((has_stamp && stamp_ms != counter->stamp_ms) ||
	    (clock_moved && !is_same_turn(counter, &entry, has_stamp)))
		counter->iteration_cnt +=
			look->time_ns > counter->time_ns + ONE_POLL_GAP_MAX_NS ? 2 : 1;
	counter->has_guessed = !has_stamp && clock_moved;
	counter->time_ns = look->time_ns;
	counter->clock_ms = clock_ms;
	if (has_stamp)
		counter->stamp_ms = stamp_ms;
	if (entry.fp)
		counter->entry = entry;
	return counter->iteration_cnt;
}
