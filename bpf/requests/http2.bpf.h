/*
 * Follows HTTP/2 above HPACK and TLS, whose states are unknown on a connection older than the
 * attach: in the callbacks by which nghttp2 hands Node what it has read, and in the functions by
 * which Node gives it headers to send. A block of headers costs one hit.
 *
 * Node keeps the headers that it has got in a std::vector of its Http2Stream, and its streams in a
 * std::unordered_map of its Http2Session. Their offsets differ from release to release, so each is
 * searched for once, and known by the vtable of what it holds. Checked for Node 18 to 26.
 */
#pragma once

#include "bpf/requests/sockets.bpf.h"
#include "bpf/uprobe.bpf.h"

#define FRAME_HEAD_SZ 9
#define END_STREAM_FLAG 1
#define CATEGORY_REQUEST 0
#define HEADERS_MAX 128 /* Node's default limit */
#define HEADER_NAME_MAX_SZ 16
#define OBJECT_SEARCH_SZ 1024
#define BUCKET_SEARCH_MAX 16
#define PROBE_DISTANCE_MAX 64

enum frame_type {
	FRAME_DATA = 0,
	FRAME_HEADERS = 1,
	FRAME_RST_STREAM = 3,
	FRAME_SETTINGS = 4,
	FRAME_GOAWAY = 7,
};

/* nghttp2_frame, as far as a HEADERS frame's category. */
struct nghttp2_frame {
	__u64 payload_sz;
	__u32 stream_id;
	__u8 type, flags;
	__u64 unused[5];
	__u32 category;
};

struct nghttp2_nv {
	__u64 name, value, name_sz, value_sz, flags;
};

struct nghttp2_rcbuf {
	__u64 unused[2];
	struct piece bytes;
};

/* Node's NgHeader. */
struct node_header {
	__u64 vtable, environment;
	struct {
		__u64 vtable, rcbuf, is_internalizable;
	} name, value;
	__u64 token_and_flags;
};

/* These three are libstdc++'s. */
struct cxx_vector {
	__u64 begin, end;
};

struct cxx_hash_table {
	__u64 buckets, bucket_cnt; /* a bucket points at the node before its first */
};

struct cxx_hash_node {
	__u64 next;
	__u32 stream_id;
	__u64 stream;
};

#define READ_USER(out, address) (!bpf_probe_read_user(&(out), sizeof(out), (const void *)(address)))
/* Both are compared as words: `bytes` is padded with zeroes. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): an array takes only a bare literal */
#define TEXT_IS(bytes, literal) same_words(bytes, &(union short_text){ .text = literal })

union short_text {
	char text[HEADER_NAME_MAX_SZ];
	__u64 words[2];
};

static __always_inline bool same_words(const union short_text *a, const union short_text *b)
{
	return a->words[0] == b->words[0] && a->words[1] == b->words[1];
}

static __always_inline void read_short_text(union short_text *out, __u64 address, __u64 sz)
{
	out->words[0] = out->words[1] = 0;
	if (sz > sizeof(*out))
		sz = sizeof(*out);
	PIN(sz);
	if (sz <= sizeof(*out))
		bpf_probe_read_user(out, sz, (const void *)address);
}

static __always_inline void copy_value(char *out, __u64 out_sz, __u64 address, __u64 sz)
{
	if (sz >= out_sz)
		sz = out_sz - 1;
	PIN(sz);
	if (sz < out_sz) {
		bpf_probe_read_user(out, sz, (const void *)address);
		out[sz] = '\0';
	}
}

#define COPY_VALUE(field) copy_value(field, sizeof(field), value, value_sz)

__noinline int take_header(__u32 index, __u64 name_address, __u64 name_sz, __u64 value,
			   __u64 value_sz)
{
	struct loop_traffic *traffic = traffic_at(index);
	union short_text name, start;

	if (!traffic)
		return 0;

	struct http2_record *record = &traffic->http2.record;

	read_short_text(&name, name_address, name_sz);
	if (TEXT_IS(&name, ":method")) {
		COPY_VALUE(record->fields.method);
	} else if (TEXT_IS(&name, ":path")) {
		COPY_VALUE(record->fields.target);
	} else if (TEXT_IS(&name, ":authority")) {
		COPY_VALUE(record->fields.authority);
	} else if (TEXT_IS(&name, ":status")) {
		COPY_VALUE(record->fields.status);
	} else if (TEXT_IS(&name, "grpc-status")) {
		COPY_VALUE(record->fields.grpc_status);
	} else if (TEXT_IS(&name, "traceparent")) {
		COPY_VALUE(record->fields.traceparent);
	} else if (TEXT_IS(&name, "x-request-id")) {
		COPY_VALUE(record->fields.request_id);
	} else if (TEXT_IS(&name, "content-type")) {
		read_short_text(&start, value, value_sz);
		/* gRPC-Web, "application/grpc-web", has its status in the body. */
		record->is_grpc =
			TEXT_IS(&start, "application/grpc") &&
			(value_sz == sizeof(start) || first_word(value + sizeof(start), 1) != '-');
	} else if (TEXT_IS(&name, "accept") && value_sz == sizeof("text/event-stream") - 1) {
		read_short_text(&start, value, value_sz);
		record->asks_for_events = TEXT_IS(&start, "text/event-strea");
	}
	return 0;
}

__noinline int take_given_header(__u32 index, __u64 address)
{
	struct nghttp2_nv pair;

	return READ_USER(pair, address) &&
	       take_header(index, pair.name, pair.name_sz, pair.value, pair.value_sz);
}

__noinline int take_given_headers(__u32 index, __u64 pairs, __u64 cnt)
{
	for (__u64 i = 0; i < HEADERS_MAX && i < cnt; i++)
		take_given_header(index, pairs + i * sizeof(struct nghttp2_nv));
	return 0;
}

__noinline int take_got_header(__u32 index, __u64 address)
{
	struct node_header header;
	struct nghttp2_rcbuf name, value;

	return READ_USER(header, address) && READ_USER(name, header.name.rcbuf) &&
	       READ_USER(value, header.value.rcbuf) &&
	       take_header(index, name.bytes.address, name.bytes.sz, value.bytes.address,
			   value.bytes.sz);
}

/* The stream with that id, if the session's table of streams is at `address`; else 0. */
__noinline __u64 stream_in_table(__u64 address, __u32 id, __u64 vtable)
{
	struct cxx_hash_table table;
	struct cxx_hash_node node;

	if (!READ_USER(table, address) || !table.bucket_cnt)
		return 0;
	node.next = user_word(user_word(table.buckets + id % table.bucket_cnt * sizeof(__u64)));
	for (int i = 0; i < BUCKET_SEARCH_MAX && node.next && READ_USER(node, node.next); i++)
		if (node.stream_id == id)
			return user_word(node.stream) == vtable ? node.stream : 0;
	return 0;
}

/* How many headers there are, if a vector of them is at `address`; else 0. */
__noinline __u64 header_cnt_at(__u64 address, __u64 vtable)
{
	struct cxx_vector vector;

	if (!READ_USER(vector, address) || vector.end <= vector.begin ||
	    (vector.end - vector.begin) % sizeof(struct node_header) ||
	    user_word(vector.begin) != vtable)
		return 0;
	return (vector.end - vector.begin) / sizeof(struct node_header);
}

/* These two return an offset, or 0. */
__noinline int find_streams(__u64 session, __u32 id, __u64 vtable)
{
	for (int at = sizeof(__u64); at < OBJECT_SEARCH_SZ; at += sizeof(__u64))
		if (stream_in_table(session + at, id, vtable))
			return at;
	return 0;
}

__noinline int find_headers(__u64 stream, __u64 vtable)
{
	for (int at = sizeof(__u64); at < OBJECT_SEARCH_SZ / 2; at += sizeof(__u64))
		if (header_cnt_at(stream + at, vtable))
			return at;
	return 0;
}

/* Of the stream that the loop's record is about. */
__noinline int take_got_headers(__u32 index)
{
	const struct thread_slot *slot = slot_at(index);
	struct loop_traffic *traffic = traffic_at(index);

	if (!slot || !traffic)
		return 0;

	const struct http2_layout *layout = &slot->settings.http2;
	struct http2_state *state = &traffic->http2;
	struct http2_record *record = &state->record;

	if (!state->streams_at)
		state->streams_at =
			find_streams(record->session, record->stream_id, layout->stream_vtable);
	record->stream_object = stream_in_table(record->session + state->streams_at,
						record->stream_id, layout->stream_vtable);
	if (!record->stream_object)
		return 0;
	if (!state->headers_at)
		state->headers_at = find_headers(record->stream_object, layout->header_vtable);

	__u64 vector = record->stream_object + state->headers_at, first = user_word(vector);
	__u64 cnt = header_cnt_at(vector, layout->header_vtable);

	for (__u64 i = 0; i < HEADERS_MAX && i < cnt; i++)
		take_got_header(index, first + i * sizeof(struct node_header));
	return 0;
}

static __always_inline struct http2_record *begin_http2(const struct thread_slot *slot,
							struct loop_traffic *traffic,
							enum http2_step step, __u64 session,
							__u32 stream_id)
{
	struct http2_record *record = &traffic->http2.record;
	struct http2_fields *fields = &record->fields;

	__builtin_memset(record, 0, __builtin_offsetof(struct http2_record, fields));
	fields->method[0] = fields->status[0] = fields->grpc_status[0] = '\0';
	fields->authority[0] = fields->traceparent[0] = fields->target[0] = '\0';
	fields->request_id[0] = '\0';
	record->header = header_for(slot, RECORD_HTTP2, bpf_ktime_get_ns());
	record->beginning.js_entry_sp = js_entry_sp_of(slot);
	record->turn_start_ns = slot->totals.start_ns;
	record->lost_cnt = slot->lost_cnt;
	record->step = step;
	record->session = session;
	record->stream_id = stream_id;
	return record;
}

/* `more_sz` is that of its fields or its body. */
static __always_inline void send_http2(struct thread_slot *slot, struct http2_record *record,
				       __u64 more_sz)
{
	__u64 sz = __builtin_offsetof(struct http2_record, fields) + more_sz;

	PIN(sz);
	if (sz <= sizeof(*record))
		send(slot, record, sz, false);
}

/* Moves on in the plaintext of the last read. Returns the position of the middle of those bytes. */
static __always_inline __u32 count_parsed(struct loop_traffic *traffic, __u32 sz)
{
	struct http2_state *state = &traffic->http2;

	if (state->read_ns != traffic->callback_since_ns)
		state->parsed_sz = 0;
	state->read_ns = traffic->callback_since_ns;
	state->parsed_sz += sz;
	return state->parsed_sz - sz / 2;
}

/* From now on, each segment that finds unread bytes on the socket of the last read is reported. */
static __always_inline void watch_later_arrivals(const struct thread_slot *slot,
						 const struct loop_traffic *traffic)
{
	__u32 inode;
	__u64 sock = (__u64)stream_at(traffic->tls_fd, &inode);
	struct socket_state *state = bpf_map_lookup_elem(&socket_states, &sock);

	if (state) {
		state->http2_fd = traffic->tls_fd;
		state->http2_slot = slot->index + 1;
	}
}

/* -1 for a frame that tells nothing. */
static __always_inline int step_of_frame(const struct nghttp2_frame *frame)
{
	switch (frame->type) {
	case FRAME_DATA:
		return frame->flags & END_STREAM_FLAG ? HTTP2_GOT_DATA : -1;
	case FRAME_HEADERS:
		return frame->category == CATEGORY_REQUEST ? HTTP2_GOT_REQUEST : HTTP2_GOT_HEADERS;
	case FRAME_RST_STREAM:
		return HTTP2_GOT_RESET;
	case FRAME_SETTINGS:
		return HTTP2_GOT_SETTINGS;
	case FRAME_GOAWAY:
		return HTTP2_GOT_GOAWAY;
	default:
		return -1;
	}
}

/* Http2Session::OnFrameReceive(handle, frame, session) */
static __always_inline void see_http2_frame(struct thread_slot *slot, struct loop_traffic *traffic,
					    const struct pt_regs *registers)
{
	struct nghttp2_frame frame;

	if (!READ_USER(frame, probed_argument(registers, 1)))
		return;

	/* The payload of a DATA frame has been counted in its parts. */
	__u32 position = count_parsed(
		traffic, FRAME_HEAD_SZ + (frame.type == FRAME_DATA ? 0 : (__u32)frame.payload_sz));
	int step = step_of_frame(&frame);

	if (step < 0)
		return;

	struct http2_record *record =
		begin_http2(slot, traffic, step, probed_argument(registers, 2), frame.stream_id);

	record->position = position;
	record->parsed_sz = traffic->http2.parsed_sz;
	record->ends_stream = frame.type <= FRAME_HEADERS && frame.flags & END_STREAM_FLAG;
	if (frame.type == FRAME_HEADERS)
		take_got_headers(slot->index);
	if (frame.type != FRAME_DATA && traffic->callback_since_ns &&
	    !record->beginning.js_entry_sp)
		watch_later_arrivals(slot, traffic);
	send_http2(slot, record, frame.type == FRAME_HEADERS ? sizeof(record->fields) : 0);
}

static __always_inline bool starts_graphql_request(__u64 address, __u64 sz)
{
	union short_text start;

	read_short_text(&start, address, sz < sizeof("{\"query") ? 0 : sizeof("{\"query") - 1);
	/* Indented JSON is rare, so user space looks at all of it. */
	if (start.text[0] == '{' && (unsigned char)start.text[1] <= ' ')
		return true;
	return TEXT_IS(&start, "{\"query") || TEXT_IS(&start, "{\"opera") ||
	       TEXT_IS(&start, "{\"varia") || TEXT_IS(&start, "{\"exten");
}

/* Http2Session::OnDataChunkReceived(handle, flags, stream_id, bytes, sz, session) */
static __always_inline void see_http2_data(struct thread_slot *slot, struct loop_traffic *traffic,
					   const struct pt_regs *registers)
{
	__u64 bytes = probed_argument(registers, 3), sz = probed_argument(registers, 4);
	struct http2_record *record =
		begin_http2(slot, traffic, HTTP2_GOT_DATA, probed_argument(registers, 5),
			    (__u32)probed_argument(registers, 2));

	record->position = count_parsed(traffic, (__u32)sz);
	if (starts_graphql_request(bytes, sz)) {
		if (sz > sizeof(record->body))
			sz = sizeof(record->body);
		PIN(sz);
		if (sz <= sizeof(record->body) &&
		    !bpf_probe_read_user(record->body, sz, (const void *)bytes))
			record->body_sz = sz;
	}
	send_http2(slot, record, record->body_sz);
}

/* nghttp2_submit_request(handle, priority, headers, header_cnt, ...) */
static __always_inline void see_http2_request(struct thread_slot *slot,
					      struct loop_traffic *traffic,
					      const struct pt_regs *registers)
{
	__u64 handle = probed_argument(registers, 0);
	const struct http2_layout *layout = &slot->settings.http2;
	struct http2_record *record = begin_http2(
		slot, traffic, HTTP2_GAVE_REQUEST, user_word(handle + layout->user_data_at),
		(__u32)user_word(handle + layout->next_stream_id_at));

	record->beginning = begin_operation(slot, record->header.time_ns);
	take_given_headers(slot->index, probed_argument(registers, 2),
			   probed_argument(registers, 3));
	send_http2(slot, record, sizeof(record->fields));
}

/* nghttp2_submit_response(handle, stream_id, headers, header_cnt, body), and _trailer() with none.
 */
static __always_inline void see_http2_answer(struct thread_slot *slot, struct loop_traffic *traffic,
					     const struct pt_regs *registers)
{
	struct http2_record *record = begin_http2(
		slot, traffic, HTTP2_GAVE_HEADERS,
		user_word(probed_argument(registers, 0) + slot->settings.http2.user_data_at),
		(__u32)probed_argument(registers, 1));

	take_given_headers(slot->index, probed_argument(registers, 2),
			   probed_argument(registers, 3));
	record->ends_stream = !record->fields.status[0] || !probed_argument(registers, 4);
	if (traffic->roots.last_id && record->beginning.js_entry_sp && record->fields.status[0])
		record->root = root_of_answer(slot, traffic, record->header.time_ns);
	record->beginning.site = site_of_answer(slot, traffic, record->header.time_ns);
	send_http2(slot, record, __builtin_offsetof(struct http2_fields, authority));
}

static __always_inline void send_closing(struct thread_slot *slot, struct loop_traffic *traffic,
					 enum http2_step step, __u64 session, __u32 stream_id,
					 __u32 error_code)
{
	struct http2_record *record = begin_http2(slot, traffic, step, session, stream_id);

	record->error_code = error_code;
	send_http2(slot, record, 0);
}

/* A probe lies at the start of its function, or a few instructions later. */
__noinline int http2_function_at(__u32 index, __u64 pc)
{
	const struct thread_slot *slot = slot_at(index);
	__u64 nearest = PROBE_DISTANCE_MAX;
	int found = HTTP2_FUNCTION_CNT;

	for (int i = 0; slot && i < HTTP2_FUNCTION_CNT; i++) {
		if (pc - slot->settings.http2.functions[i] < nearest) {
			nearest = pc - slot->settings.http2.functions[i];
			found = i;
		}
	}
	return found;
}

/* One program serves them all, since each would take a descriptor for each process. */
UPROBE("?uprobe", on_http2)
{
	struct thread_slot *slot = current_slot();
	struct loop_traffic *traffic = slot ? traffic_at(slot->index) : NULL;

	if (!traffic)
		return 0;
	switch (http2_function_at(slot->index, registers->SAVED_PC)) {
	case HTTP2_ON_FRAME:
		see_http2_frame(slot, traffic, registers);
		break;
	case HTTP2_ON_DATA:
		see_http2_data(slot, traffic, registers);
		break;
	case HTTP2_ON_STREAM_CLOSE: /* (handle, stream_id, error_code, session) */
		send_closing(slot, traffic, HTTP2_STREAM_CLOSED, probed_argument(registers, 3),
			     (__u32)probed_argument(registers, 1),
			     (__u32)probed_argument(registers, 2));
		break;
	case HTTP2_CLOSE_SESSION: /* (this, ...) */
		send_closing(slot, traffic, HTTP2_SESSION_CLOSED, probed_argument(registers, 0), 0,
			     0);
		break;
	case HTTP2_SUBMIT_REQUEST ... HTTP2_SUBMIT_REQUEST_2:
		see_http2_request(slot, traffic, registers);
		break;
	case HTTP2_SUBMIT_RESPONSE ... HTTP2_SUBMIT_TRAILER:
		see_http2_answer(slot, traffic, registers);
		break;
	default:
		break;
	}
	return 0;
}
