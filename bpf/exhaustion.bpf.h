/* Probes on the two functions that Node runs when a heap is full. Each is hit once, or never. */
#pragma once

#include "bpf/maps.bpf.h"
#include "bpf/uprobe.bpf.h"

/* OOMErrorHandler(location, is_heap); from Node 20 the flag is the first byte of a struct. */
UPROBE("uprobe", on_out_of_memory)
{
	/* One of V8's helper threads may be the one that fails. */
	struct thread_slot *slot = current_slot() ?: slot_of(bpf_get_current_pid_tgid() >> 32);
	__u64 details = probed_argument(registers, 1);
	__u8 is_heap;

	if (bpf_probe_read_user(&is_heap, sizeof(is_heap), (const void *)details))
		is_heap = (__u8)details;
	if (slot && is_heap)
		slot->heap_is_full = 1;
	else if (slot)
		slot->memory_was_refused = 1;
	return 0;
}

/* Worker::NearHeapLimit(), which stops the worker. */
UPROBE("uprobe", on_worker_full)
{
	struct thread_slot *slot = current_slot();

	if (slot)
		slot->heap_is_full = 1;
	return 0;
}
