/*
 * The records of asynchronous operations, and the parts of libuv's public structures that both
 * sides read. Those are its ABI, the same on x86-64 from Node 18 to 26.
 */
#pragma once

#include "bpf/records.h"

#define OPERATION_NAME_SZ 256

/* Each request of the pool embeds a struct uv__work. These are relative to that. */
#define WORK_ROUTINE 0 /* NULL once it has run */
#define WORK_DONE 8
#define WORK_LOOP 16
#define WORK_LINKS 24 /* in a queue; they point at themselves while it runs */
#define FILE_WORK_TYPE (-272)
#define FILE_WORK_RESULT (-248)
#define FILE_WORK_PATH (-232)
#define FILE_WORK_FD (-56)
#define LOOKUP_WORK_TYPE (-64)
#define LOOKUP_WORK_HOST 56
#define LOOKUP_WORK_RESULT 80
#define JOB_WORK_ROUTINE (-16)
#define JOB_WORK_VTABLE (-104) /* if it lies in one of Node's ThreadPoolWork */
#define JOB_WORK_END 40
#define FILE_JOB_PATH 48 /* in a ReadFileJob or a WriteFileJob, as a std::string */

#define UV_GETADDRINFO_REQUEST 8
#define UV_FS_OPEN_TYPE 1
#define UV_FS_READ_TYPE 3

/* How and when JavaScript began something. */
struct beginning {
	__u64 site; /* tells call paths apart; 0: no JavaScript was running */
	__u64 js_entry_sp;
};

/* RECORD_CALLER: the stack of a site. It is cut after the capture's frames. */
struct caller_record {
	struct record_header header;
	__u64 site;
	struct capture capture;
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
	__u64 unready_ns; /* see news_since_ns */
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
	__u64 unready_ns; /* see news_since_ns */
	__u32 news;
	__s32 fd, error;
	char text[SOCKET_NEWS_TEXT_SZ];
};
