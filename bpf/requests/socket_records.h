/* What only the kernel side and its loader share under --requests. */
#pragma once

#include "bpf/libuv/abi.h"
#include "bpf/records.h"
#include "userspace/requests/records.h"

#define TRAFFIC_LOOP_CNT 256
#define PORT_CNT 65536

/* RECORD_CALLER: the stack of a site. It is cut after the capture's frames. */
struct caller_record {
	struct record_header header;
	__u64 site;
	struct capture capture;
};

/* The kernel side's own state of one loop. User space makes it, all zeroes. */
struct loop_traffic {
	__u64 callback_since_ns; /* of the last read; 0 once its callback has ended */
	__u64 tls_socket; /* of that read, if it was ciphertext */
	__u32 tls_fd;
	__u32 holds_plaintext; /* `record` has what SSL_write was given, for the next write */
	__u64 sampled_turn; /* the latest that a dispatch_record was sent for */
	__u64 writes_left; /* of those after its last capture that get one too */
	__u32 is_framed; /* the call is of a protocol of which all bytes are copied */
	__u32 copy_left_sz, total_sz; /* while a write is gathered */
	union { /* too large for the stack of older kernels */
		struct work_queued_record work;
		struct query_sent_record query;
	};
	struct transfer_record record;
};

static inline __u64 listening_key(__u32 namespace_inode, __u16 port)
{
	return (__u64)namespace_inode << 16 | port;
}
