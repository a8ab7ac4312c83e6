/* What the kernel side tells of a loop's sockets, under --requests. */
#pragma once

#include "bpf/async_records.h"

#define TRAFFIC_LOOP_CNT 256
#define PORT_CNT 65536
/* From the start of what looks like HTTP, this much is copied. Node refuses a longer head. */
#define READ_COPY_MAX_SZ 16384
/* Of a write only this much, unless its head is longer. */
#define WRITE_COPY_MAX_SZ 4096
/* From the end, where that may hold the last chunk, trailers or a pipelined request. */
#define TAIL_COPY_MAX_SZ 4096
#define DISPATCH_BELOW_WORDS 192
#define DISPATCH_ABOVE_WORDS 64

enum transfer_call {
	TRANSFER_READ,
	TRANSFER_WRITE,
	TRANSFER_DECRYPTED, /* what Node's HTTP parser got of the last read */
	TRANSFER_CONNECT,
	TRANSFER_CLOSE, /* only `fd` is known, and it may have been no socket */
	TRANSFER_NONE, /* the callback of the last read has ended */
};

enum socket_side {
	SIDE_ACCEPTED,
	SIDE_CONNECTED,
};

/* One call on a TCP or Unix stream socket. It is cut after the bytes that were copied. */
struct transfer_record {
	struct record_header header;
	__u64 turn_start_ns;
	__u64 lost_cnt; /* of the thread so far: after a change, streams have holes */
	__u64 arrival_ns; /* in the kernel, of a read's first byte; 0: unknown */
	__u64 unready_ns; /* see news_since_ns */
	__u64 site; /* of an outgoing call, or an answer in a long turn; see struct beginning */
	__u64 last_async_id; /* of a read: the bits of the last that Node has given out */
	__u64 sp;
	__u64 js_entry_sp; /* 0: no JavaScript is on the stack */
	__u64 parser; /* of TRANSFER_DECRYPTED */
	__u32 inode; /* tells apart sockets that had the same descriptor */
	__s32 fd;
	__s32 result; /* of the call */
	__u32 plain_sz; /* of which `bytes` is the start; under TLS, what is known of the plaintext
			 */
	__u32 copied_sz;
	__u32 tail_sz; /* the last bytes of the plaintext, which follow those in `bytes` */
	__u8 call, side, family;
	__u8 is_tls;
	__u8 peer_has_spoken; /* at such a write: it has sent a byte, now or before the attach */
	__u8 has_more; /* a write that the kernel took only in part */
	__u16 peer_port; /* these two only of a connected TCP socket */
	__u8 peer_address[16];
	__u8 bytes[2 * READ_COPY_MAX_SZ]; /* the second half is for the tail and the verifier */
};

/* The stack around the outermost entry into JavaScript, which tells one callback from the next. */
struct dispatch_record {
	struct record_header header;
	__u64 js_entry_sp;
	__u64 words[DISPATCH_BELOW_WORDS + DISPATCH_ABOVE_WORDS];
};

/* The kernel side's own state of one loop. User space makes it, all zeroes. */
struct loop_traffic {
	__u64 callback_since_ns; /* of the last read; 0 once its callback has ended */
	__u64 tls_socket; /* of that read, if it was ciphertext */
	__u32 tls_fd;
	__u32 holds_plaintext; /* `record` has what SSL_write was given, for the next write */
	__u64 sampled_turn; /* the latest that a dispatch_record was sent for */
	__u64 writes_left; /* of those after its last capture that get one too */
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

/* The first frame of an HTTP/2 server: a length below 256, type 4, no flags and stream 0. */
static inline int starts_http2_settings(__u64 first_word)
{
	return (first_word & ~0xff0000ULL) == 0x04000000;
}
