#include "userspace/analysis/resonance/resonance_kinds.h"

#include "core/clock.h"
#include "core/memory.h"
#include "core/text.h"

#define ONLY(follower) (1U << (follower))
#define BLOCKING (ONLY(FOLLOWER_PAGE_FAULTS) | ONLY(FOLLOWER_IO_WAIT) | ONLY(FOLLOWER_LOCK_WAIT))
#define THROTTLING (ONLY(FOLLOWER_THROTTLED) | ONLY(FOLLOWER_CGROUP_THROTTLED))
#define CPU_SHORTAGE (THROTTLING | ONLY(FOLLOWER_RUN_QUEUE))

#define WRITES_FLOOR_BYTES MIB
#define CPU_FLOOR_NS (50 * NS_PER_MS)

/*
 * Only pairs with a mechanism are tested, since each one more weakens the test of all. A loop waits
 * for a CPU only while it has work, so on a busy host the run queue would follow any collection.
 */
const struct leader_kind leader_kinds[LEADER_CNT] = {
	[LEADER_GC] = { "gc", "GC pauses", BLOCKING | THROTTLING, 0 },
	[LEADER_FULL_GC] = { "gc", "full GC pauses", BLOCKING | THROTTLING, 0 },
	[LEADER_WORKER_WRITES] = { "worker-writes", "bursts of writes by workers", BLOCKING,
				   WRITES_FLOOR_BYTES },
	[LEADER_POOL_WRITES] = { "pool-writes", "bursts of writes by the thread pool", BLOCKING,
				 WRITES_FLOOR_BYTES },
	[LEADER_WORKER_CPU] = { "worker-cpu", "bursts of CPU use by workers",
				CPU_SHORTAGE | ONLY(FOLLOWER_LOCK_WAIT), CPU_FLOOR_NS },
	[LEADER_POOL_CPU] = { "pool-cpu", "bursts of CPU use by the thread pool", CPU_SHORTAGE,
			      CPU_FLOOR_NS },
	[LEADER_HELPER_CPU] = { "gc-helpers", "bursts of CPU use by V8's GC and compiler threads",
				THROTTLING, CPU_FLOOR_NS },
};

const struct follower_kind follower_kinds[FOLLOWER_CNT] = {
	[FOLLOWER_PAGE_FAULTS] = { "page-faults", "page faults on the main thread", SOURCE_THREAD },
	[FOLLOWER_IO_WAIT] = { "io-wait", "I/O waits on the main thread", SOURCE_THREAD },
	[FOLLOWER_LOCK_WAIT] = { "lock-wait", "lock waits on the main thread", SOURCE_THREAD },
	[FOLLOWER_RUN_QUEUE] = { "run-queue", "waits for a CPU on the main thread", SOURCE_THREAD },
	[FOLLOWER_THROTTLED] = { "throttling", "throttling of the main thread", SOURCE_THREAD },
	[FOLLOWER_CGROUP_THROTTLED] = { "throttling", "throttling of the cgroup", SOURCE_CGROUP },
};

enum leader first_leader_like(enum leader leader)
{
	while (leader && text_equals(leader_kinds[leader - 1].name, leader_kinds[leader].name))
		leader--;
	return leader;
}

enum follower first_follower_like(enum follower follower)
{
	while (follower &&
	       text_equals(follower_kinds[follower - 1].name, follower_kinds[follower].name))
		follower--;
	return follower;
}
