#include "userspace/capture/memory/footprints.h"

#include <unistd.h>

#include "core/file.h"

#define KILLS_INTERVAL_NS (2 * NS_PER_S)
#define QUIET_INTERVAL_NS (30 * NS_PER_S)
/* A short run needs a finer trend than a recording should keep for hours. */
#define EARLY_NS (30 * NS_PER_S)
#define EARLY_INTERVAL_NS (450 * NS_PER_MS)
#define INTERVAL_NS (5 * NS_PER_S)
#define CHANGE_BYTES MIB
#define RECORD_STEP_BYTES (8 * MIB)

void process_meter_release(struct process_meter *meter)
{
	memory_cgroup_free(meter->cgroup);
}

static bool kills_are_due(const struct kill_counter *kills)
{
	return !kills->read_ns || clock_now_ns() >= kills->read_ns + KILLS_INTERVAL_NS;
}

static void note_kills(struct kill_counter *kills, uint64_t cnt)
{
	*kills = (struct kill_counter){ true, kills->is_known ? kills->cnt : cnt, cnt,
					kills->read_ns };
}

void process_meter_update(struct process_meter *meter, const struct process *process)
{
	uint64_t cnt;

	if (!kills_are_due(&meter->kills))
		return;
	meter->kills.read_ns = clock_now_ns();
	meter->cgroup = meter->cgroup ?: memory_cgroup_new(process);
	if (memory_cgroup_follow(meter->cgroup))
		meter->kills.is_known = false;
	if (memory_cgroup_kill_cnt(meter->cgroup, &cnt))
		note_kills(&meter->kills, cnt);
}

void host_kills_update(struct kill_counter *host)
{
	uint64_t cnt;

	if (!kills_are_due(host))
		return;
	host->read_ns = clock_now_ns();
	if (host_oom_kill_cnt(&cnt))
		note_kills(host, cnt);
}

/* A container's group may be removed as soon as its process has gone. */
enum recent_kill process_meter_recent_kill(const struct process_meter *meter,
					   const struct kill_counter *host)
{
	uint64_t cnt;

	if (meter->kills.is_known && memory_cgroup_kill_cnt(meter->cgroup, &cnt))
		return cnt > meter->kills.earlier_cnt ? KILL_IN_CGROUP : KILL_NONE;
	return host->is_known && host_oom_kill_cnt(&cnt) && cnt > host->earlier_cnt ? KILL_ON_HOST
										    : KILL_NONE;
}

static bool has_changed(uint64_t before, uint64_t now)
{
	return MAX(before, now) - MIN(before, now) >= CHANGE_BYTES;
}

static bool is_due(const struct footprint_meter *meter, const struct footprint_event *now,
		   uint64_t now_ns)
{
	const struct footprint_event *sent = &meter->sent;
	uint64_t gap_ns = now_ns - meter->sent_ns;
	bool was_collected = now->full_gc_cnt != sent->full_gc_cnt;
	/* It may die at any moment, and what it last looked like will then matter. */
	bool is_nearly_full =
		now->heap_limit_bytes && now->heap_bytes > now->heap_limit_bytes / 4 * 3;

	if (!meter->sent_ns || gap_ns >= QUIET_INTERVAL_NS ||
	    now->heap_bytes >= meter->peak_heap_bytes + RECORD_STEP_BYTES ||
	    now->external_bytes >= meter->peak_external_bytes + RECORD_STEP_BYTES ||
	    now->rss_bytes >= meter->peak_rss_bytes + 2 * RECORD_STEP_BYTES ||
	    (is_nearly_full && now->survived_bytes >= sent->survived_bytes + CHANGE_BYTES))
		return true;
	if (gap_ns < (is_nearly_full || now_ns < meter->first_ns + EARLY_NS ? EARLY_INTERVAL_NS
									    : INTERVAL_NS))
		return false;
	/* The one after a full collection shows which Buffers that has freed. */
	return was_collected || meter->follows_full_gc ||
	       has_changed(sent->heap_bytes, now->heap_bytes) ||
	       has_changed(sent->external_bytes, now->external_bytes) ||
	       has_changed(sent->rss_bytes, now->rss_bytes);
}

/* statm begins with the pages that are mapped, resident, and shared with a file. */
static uint64_t read_anonymous_bytes(const struct process *process)
{
	char *text = file_read_at(process_proc_fd(process), "statm", KIB, NULL), *cursor = text;
	uint64_t page_cnts[3] = { 0 };

	for (size_t i = 0; text && i < ARRAY_SIZE(page_cnts); i++)
		page_cnts[i] = strtoull(cursor, &cursor, 10);
	free(text);
	return saturating_sub(page_cnts[1], page_cnts[2]) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static uint64_t read_peak_bytes(const struct process *process)
{
	char *status = file_read_at(process_proc_fd(process), "status", MIB, NULL);
	uint64_t bytes = file_number(status, "VmHWM:") * KIB;

	free(status);
	return bytes;
}

static void note_sent(struct footprint_meter *meter, const struct footprint_event *now,
		      uint64_t now_ns)
{
	uint64_t bytes = now->heap_bytes + now->external_bytes;

	if (!meter->sent_ns || bytes >= meter->record_bytes + RECORD_STEP_BYTES) {
		meter->record_bytes = bytes;
		meter->record_ns = meter->sent_ns ? now_ns : 0;
	}
	meter->follows_full_gc = now->full_gc_cnt != meter->sent.full_gc_cnt;
	meter->sent = *now;
	meter->first_ns = meter->first_ns ?: now_ns;
	meter->sent_ns = now_ns;
	meter->peak_heap_bytes = MAX(meter->peak_heap_bytes, now->heap_bytes);
	meter->peak_external_bytes = MAX(meter->peak_external_bytes, now->external_bytes);
	meter->peak_rss_bytes = MAX(meter->peak_rss_bytes, now->rss_bytes);
}

void footprint_send_if_due(struct footprint_meter *meter, const struct watched_loop *loop,
			   const struct v8_heap_figures *heap, const struct process_meter *process,
			   bool last)
{
	struct event event = loop_event_at(loop, EVENT_FOOTPRINT, clock_now_ns());
	struct footprint_event *now = &event.footprint;

	*now = (struct footprint_event){
		.heap_bytes = heap->used_bytes,
		.heap_limit_bytes = heap->limit_bytes,
		.large_bytes = heap->large_bytes,
		.young_peak_bytes = heap->young_peak_bytes,
		.external_bytes = heap->external_bytes,
		.external_low_bytes = heap->external_low_bytes,
		.full_gc_cnt = heap->full_gc_cnt,
		.survived_bytes = heap->survived_bytes,
		.exhaustion_is_probed = loop->exhaustion_is_probed,
		.rss_bytes = process ? process->rss_bytes : 0,
	};
	if (!last && !is_due(meter, now, event.time_ns))
		return;
	if (process) {
		struct cgroup_memory group = memory_cgroup_read(process->cgroup);

		now->anonymous_bytes = read_anonymous_bytes(loop_process(loop));
		now->earlier_peak_bytes = meter->sent_ns ? meter->sent.earlier_peak_bytes
							 : read_peak_bytes(loop_process(loop));
		now->cgroup_used_bytes = group.used_bytes;
		now->cgroup_limit_bytes = group.limit_bytes;
		/* It is dying, and has let go of its memory. */
		if (!now->anonymous_bytes)
			return;
	}
	note_sent(meter, now, event.time_ns);
	loop_send(loop, &event);
}
