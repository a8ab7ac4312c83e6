/* What only the kernel side and its loader share under --requests. */
#pragma once

#include "bpf/libuv/abi.h"
#include "bpf/records.h"
#include "bpf/requests/http2_state.h"
#include "userspace/requests/records.h"

#define TRAFFIC_LOOP_CNT 256
#define PORT_CNT 65536

/* RECORD_CALLER: the stack of a site, and its async callers. It is cut after the payload. */
struct caller_record {
	struct record_header header;
	__u64 site;
	struct capture capture;
};

#define ROOT_CNT 512

/* The last promises of recent chains, by a hash of their addresses; see roots.bpf.h. */
struct root_table {
	__u64 collections; /* as in struct job_token, when the addresses were last right */
	__u64 last_id;
	struct root {
		__u64 promise, id;
	} roots[ROOT_CNT];
};

struct piece {
	__u64 address, sz;
};

/* How far the bytes of one call have been copied. */
struct byte_cursor {
	struct piece rest; /* of the current piece */
	__u64 vector, next_piece, piece_cnt;
	__u64 left_sz;
};

#define KNOWN_FD_CNT 256

/* What a descriptor was found to be, which saves a dozen reads of the kernel's memory a call. */
struct known_fd {
	__u64 sock; /* 0: the place is empty */
	__u64 until_ns;
	__s32 fd;
	__u32 inode;
	__u8 side, family;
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
	__u32 job_runs_left; /* that are reported, in the callback of a database's reply */
	__u32 listed_fd_cnt, has_listed_sockets;
	__u64 reply_sp; /* of that read */
	struct piece plaintext; /* what SSL_write was given */
	struct byte_cursor cursor;
	struct job_copy job; /* while its chain is followed */
	struct root_table roots;
	struct known_fd fds[KNOWN_FD_CNT];
	union { /* too large for the stack of older kernels */
		struct work_queued_record work;
		struct query_sent_record query;
		struct jobs_record jobs;
	};
	struct http2_state http2;
	struct transfer_record record;
};

static inline __u64 listening_key(__u32 namespace_inode, __u16 port)
{
	return (__u64)namespace_inode << 16 | port;
}
