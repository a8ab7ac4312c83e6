/*
 * Reads a database's protocol whose messages ("frames") have a header with their length. A frame
 * may be spread over several reads or writes, and a hole inside its body costs nothing. Each
 * direction starts out of step, as it is after a hole over a header, and finds its way in by the
 * bytes.
 */
#pragma once

#include "userspace/requests/protocols/call_queue.h"

#define FRAME_HEADER_MAX_SZ 16

struct frame_view {
	const uint8_t *header, *body;
	size_t seen_sz, body_sz; /* only the start of `body` is there */
	bool follows_gap; /* it is the first since the stream was out of step */
};

struct frame_stream {
	bool is_in_step, follows_gap;
	uint8_t header[FRAME_HEADER_MAX_SZ];
	size_t header_sz; /* so far */
	size_t body_sz, left_sz;
	uint8_t *kept; /* the start of a body that is spread over several inputs */
	size_t kept_sz;
	bool is_kept; /* `kept` has all that it will get */
	bool is_given;
};

/* The first member of such a protocol's state. */
struct framed {
	struct call_queue calls;
	struct frame_stream requests, replies;
};

/* A function that takes a frame may give MESSAGE_NONE. */
struct framing {
	size_t header_sz;
	size_t reply_kept_sz;
	int (*starts)(__u64 word, __u64 sz); /* from table.h */
	/* Negative for what is no header. */
	int64_t (*request_body_sz)(const uint8_t *header);
	int64_t (*reply_body_sz)(const uint8_t *header);
	/* Whether it surely ends a reply. NULL where a header alone cannot be mistaken. */
	bool (*ends_reply)(const struct frame_view *frame);
	/* As soon as the frame's start is there. */
	struct wire_message (*take_request)(void *state, const struct frame_view *frame);
	/* After the frame's last byte. Its size has been added to the queue's `reply`. */
	struct wire_message (*take_reply)(void *state, const struct frame_view *frame);
	/* May be NULL. The rest of a write cannot be read. */
	struct wire_message (*lose_requests)(void *state);
};

struct wire_message framed_next_request(const struct framing *framing, struct framed *state,
					struct wire_bytes *input);
struct wire_message framed_next_reply(const struct framing *framing, struct framed *state,
				      struct wire_bytes *input);
void framed_release(struct framed *state);

static inline uint32_t little_endian(const uint8_t *bytes, size_t sz)
{
	uint32_t number = 0;

	while (sz--)
		number = number << 8 | bytes[sz];
	return number;
}
