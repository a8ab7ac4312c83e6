/*
 * The input of this module: what a loop does on its sockets, in libuv's pool and with c-ares.
 * The kernel side fills these in, so this file is plain C that BPF programs include too.
 */
#pragma once

#include "core/record_header.h"

#define OPERATION_NAME_SZ 256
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
	/* Of a database: more bytes of the last call, or under TLS the plaintext of a read. */
	TRANSFER_MORE_READ,
	TRANSFER_MORE_WRITTEN,
	TRANSFER_FOUND, /* no call: the loop had this connected socket soon after the attach */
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
	__u64 unready_ns; /* what the loop has just found was not yet there at that time */
	__u64 site; /* of an outgoing call, or an answer in a long turn; see struct beginning */
	__u64 last_async_id; /* of a read: the bits of the last that Node has given out */
	__u64 sp;
	__u64 js_entry_sp; /* 0: no JavaScript is on the stack */
	__u64 parser; /* of TRANSFER_DECRYPTED */
	__u64 root; /* of a write to a database, or of a response's head; see struct awaited_job */
	__u32 inode; /* tells apart sockets that had the same descriptor */
	__s32 fd;
	__s32 result; /* of the call */
	__u32 plain_sz; /* the size of the plaintext, as far as known; `bytes` is its start */
	__u32 copied_sz;
	__u32 tail_sz; /* the last bytes of the plaintext, which follow those in `bytes` */
	__u32 later_sz; /* of a database's bytes: those of this call that later records have */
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

/* How and when JavaScript began something. */
struct beginning {
	__u64 site; /* tells call paths apart; 0: no JavaScript was running */
	__u64 js_entry_sp;
};

/* A promise job, by those who await it. */
struct awaited_job {
	__u64 site;
	/*
	 * Stands for the last promise of its chain, which all the steps of one request share. Each
	 * new one has a higher number. 0: unknown.
	 */
	__u64 root;
};

#define QUEUED_JOBS_MAX 64

/* RECORD_JOBS: those that a database's reply has queued, in order. It is cut after the last. */
struct jobs_record {
	struct record_header header;
	__u64 cnt; /* if there are too many, none follows */
	struct awaited_job jobs[QUEUED_JOBS_MAX];
};

/* What a request of the pool is for. Only the fields of its own kind mean anything. */
struct work_facts {
	__u64 address; /* of its uv__work */
	__u64 done; /* the function that ends it, which tells the kind; 0 for a job */
	__u64 job_routine, job_vtable;
	__u64 inode; /* that `fd` is open on; 0: unknown */
	__u32 file_type;
	__s32 fd;
	char name[OPERATION_NAME_SZ]; /* a path or a host */
};

/* RECORD_WORK_QUEUED; cut after the name. */
struct work_queued_record {
	struct record_header header;
	struct beginning beginning;
	struct work_facts work;
};

/* RECORD_WORK_RAN, from a thread of the pool, in the name of its process's main loop. */
struct work_ran_record {
	struct record_header header;
	__u64 address;
	__u64 kernel_tid;
};

/* RECORD_WORK_DONE: its callback is about to run. */
struct work_done_record {
	struct record_header header;
	__u64 address;
	__u64 opened_inode;
	__s64 file_result;
	__s32 lookup_result;
	__s32 status; /* non-zero if it was cancelled */
};

/* RECORD_QUERY_SENT: a question to c-ares. It is cut after the name. */
struct query_sent_record {
	struct record_header header;
	struct beginning beginning;
	__u64 callback, argument;
	__u32 address_sz; /* non-zero where the name is an address in binary */
	char name[OPERATION_NAME_SZ];
};

struct query_answered_record {
	struct record_header header;
	__u64 argument;
	__u64 unready_ns; /* what the loop has just found was not yet there at that time */
	__s64 status;
};

#define SOCKET_NEWS_TEXT_SZ 108
#define STATUS_LINE_START_SZ 12 /* "HTTP/1.1 200" */

/* What the transfers of an outgoing connection do not tell. */
enum socket_news {
	NEWS_OPENED, /* JavaScript has made `handle`, which has no descriptor yet */
	NEWS_CONNECTING, /* the next connect is that of `handle` */
	NEWS_CONNECTED, /* or not, with `error` */
	NEWS_REUSED, /* a pool of connections hands it out */
	NEWS_URL_PARSED, /* perhaps by fetch(), which uses a socket later */
	NEWS_PEER_PATH, /* `text` is that of the Unix socket in the next transfer */
	NEWS_DELIVERED, /* the last read, under TLS, held plaintext; `text` has any status line */
};

/* RECORD_SOCKET_NEWS */
struct socket_news_record {
	struct record_header header;
	struct beginning beginning;
	__u64 handle;
	__u64 unready_ns; /* what the loop has just found was not yet there at that time */
	__u32 news;
	__s32 fd, error;
	char text[SOCKET_NEWS_TEXT_SZ];
};
