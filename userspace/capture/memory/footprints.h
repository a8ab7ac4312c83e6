/* Sends a loop's footprint when it tells something new, and notices the kernel's OOM kills. */
#pragma once

#include "userspace/capture/watched.h"
#include "userspace/target/cgroup_memory.h"

/* A count of OOM kills, as it was seconds ago: a kill shows well before its victim has gone. */
struct kill_counter {
	bool is_known;
	uint64_t earlier_cnt, cnt;
	uint64_t read_ns;
};

/* All zeroes to begin with. */
struct footprint_meter {
	struct footprint_event sent;
	uint64_t first_ns, sent_ns;
	bool follows_full_gc; /* the latest one did */
	uint64_t peak_heap_bytes, peak_external_bytes, peak_rss_bytes; /* of those that were sent */
	uint64_t record_bytes,
		record_ns; /* when heap and Buffers last rose a step above all before */
};

/* Likewise. */
struct process_meter {
	struct memory_cgroup *cgroup;
	struct kill_counter kills;
	uint64_t rss_bytes; /* the caller sets it */
};

void process_meter_release(struct process_meter *meter);
/* Each reads if that is due. */
void process_meter_update(struct process_meter *meter, const struct process *process);
void host_kills_update(struct kill_counter *host);

enum recent_kill process_meter_recent_kill(const struct process_meter *meter,
					   const struct kill_counter *host);

/* `process` is NULL for a worker's loop. */
void footprint_send_if_due(struct footprint_meter *meter, const struct watched_loop *loop,
			   const struct v8_heap_figures *heap, const struct process_meter *process,
			   bool last);
