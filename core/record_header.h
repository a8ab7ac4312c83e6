/* How each record of the kernel side begins. BPF programs include this file too. */
#pragma once

#include <linux/types.h>

enum record_kind {
	RECORD_SAMPLE,
	RECORD_WAIT_START,
	RECORD_WAIT_END,
	RECORD_STALL_END,
	RECORD_WAKE_DELAY,
	RECORD_GC,
	RECORD_CHILD,
	RECORD_THREAD_END,
	RECORD_TRANSFER, /* this and those after it come only under --requests */
	RECORD_DISPATCH,
	RECORD_CALLER,
	RECORD_SOCKET_NEWS,
	RECORD_WORK_QUEUED,
	RECORD_WORK_RAN,
	RECORD_WORK_DONE,
	RECORD_QUERY_SENT,
	RECORD_QUERY_ANSWERED,
	RECORD_JOBS,
	RECORD_HTTP2,
	RECORD_LATER_ARRIVAL,
};

struct record_header {
	__u32 kind;
	__u32 slot;
	__u64 time_ns;
	__u64 turn;
};
