/* For a thread that must read the target promptly, also on a busy host. */
#pragma once

#include <linux/sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/clock.h"

#define SHORT_SLICE_NS (300 * NS_PER_US)

/*
 * From Linux 6.12, a short slice gets a busy CPU sooner, for this thread and for its children. A
 * higher priority would too, but within the target's cgroup it would take from the target's share.
 */
static inline void ask_for_short_slice(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attributes;

	if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) ||
	    attributes.policy != SCHED_NORMAL)
		return;
	attributes.runtime_ns = SHORT_SLICE_NS;
	syscall(SYS_sched_setattr, 0, &attributes, 0);
}
