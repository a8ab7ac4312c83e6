/* What the probes on nghttp2 see of a loop's HTTP/2 streams. BPF programs include this file too. */
#pragma once

#include "userspace/requests/records.h"

#define HTTP2_TARGET_SZ 512
#define HTTP2_BODY_COPY_MAX_SZ 4096

enum http2_step {
	/* A frame has been read, and Node is about to hand it to JavaScript. */
	HTTP2_GOT_REQUEST,
	HTTP2_GOT_HEADERS, /* of a response, or trailers */
	HTTP2_GOT_DATA, /* a part of a frame; or, with `ends_stream`, the last frame's end */
	HTTP2_GOT_RESET,
	HTTP2_GOT_SETTINGS,
	HTTP2_GOT_GOAWAY,
	/* JavaScript has given nghttp2 a block of headers to send. */
	HTTP2_GAVE_REQUEST,
	HTTP2_GAVE_HEADERS,

	HTTP2_STREAM_CLOSED,
	HTTP2_SESSION_CLOSED, /* its open streams get no record of their own */
};

/* The only headers whose values are copied. Each is empty, or cut to fit. */
struct http2_fields {
	char method[16], status[4], grpc_status[4];
	char authority[128], traceparent[56], request_id[136];
	char target[HTTP2_TARGET_SZ];
};

/* RECORD_HTTP2. Without headers, it is cut after `body_sz` bytes of `body`. */
struct http2_record {
	struct record_header header;
	struct beginning
		beginning; /* the site only of a request given, or an answer in a long turn */
	__u64 turn_start_ns, lost_cnt; /* as in a transfer_record */
	__u64 root; /* of the job that gives a response; see struct awaited_job */
	__u64 session; /* the address of Node's Http2Session */
	__u64 stream_object; /* and of its Http2Stream, for HTTP2_GOT_REQUEST */
	__u32 stream_id;
	__u32 position; /* of the middle of what was got, in the plaintext of the last read */
	__u32 parsed_sz; /* of that plaintext, so far */
	__u32 error_code; /* of HTTP2_STREAM_CLOSED */
	__u32 body_sz; /* non-zero only for what begins as a GraphQL request does */
	__u8 step;
	__u8 ends_stream; /* its sender has nothing more to send on it */
	__u8 is_grpc, asks_for_events; /* by content-type and accept */
	union {
		struct http2_fields fields;
		char body[HTTP2_BODY_COPY_MAX_SZ];
	};
};

/* RECORD_LATER_ARRIVAL: a segment has reached an HTTP/2 connection that has unread bytes. */
struct later_arrival_record {
	struct record_header header;
	__s32 fd;
	__u32 unread_sz;
};
