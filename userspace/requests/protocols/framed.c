#include "userspace/requests/protocols/framed.h"

#include <string.h>

#include "core/memory.h"

#define REQUEST_KEPT_SZ (64 * KIB)
/* This far before the end of a read, the search for a frame's start begins. */
#define SEARCHED_SZ 256
/* A read this short may be the rest of a reply's last frame. */
#define SCRAP_MAX_SZ 16

enum frame_step {
	FRAME_NONE,
	FRAME_FOUND,
	FRAME_IN_HOLE,
	FRAME_INVALID,
};

struct direction {
	size_t header_sz, kept_sz;
	int64_t (*body_sz)(const uint8_t *header);
	bool waits_for_end;
};

void framed_release(struct framed *state)
{
	call_queue_release(&state->calls);
	free(state->requests.kept);
	free(state->replies.kept);
}

static void end_frame(struct frame_stream *stream)
{
	free(stream->kept);
	stream->kept = NULL;
	stream->header_sz = stream->kept_sz = 0;
	stream->is_kept = stream->is_given = false;
}

static void fall_out_of_step(struct frame_stream *stream)
{
	end_frame(stream);
	stream->is_in_step = false;
}

static void skip_body(struct frame_stream *stream, struct wire_bytes *input)
{
	size_t sz = MIN(stream->left_sz, input->sz);

	stream->left_sz -= sz;
	wire_skip(input, sz);
}

static enum frame_step read_header(struct frame_stream *stream, const struct direction *direction,
				   struct wire_bytes *input)
{
	size_t sz = MIN(direction->header_sz - stream->header_sz, input->copied_sz);

	if (sz)
		memcpy(stream->header + stream->header_sz, input->bytes, sz);
	stream->header_sz += sz;
	wire_skip(input, sz);
	if (stream->header_sz < direction->header_sz)
		return input->sz ? FRAME_IN_HOLE : FRAME_NONE;

	int64_t body_sz = direction->body_sz(stream->header);

	stream->body_sz = stream->left_sz = (size_t)body_sz;
	return body_sz < 0 ? FRAME_INVALID : FRAME_FOUND;
}

/* Gives whether the frame can be handed over. Most lie in one input, and are not copied. */
static bool read_body(struct frame_stream *stream, const struct direction *direction,
		      struct wire_bytes *input, struct frame_view *out)
{
	size_t wanted_sz = MIN(stream->body_sz, direction->kept_sz);
	size_t sz = stream->is_kept ? 0 : MIN(wanted_sz - stream->kept_sz, input->copied_sz);
	const uint8_t *bytes = (const uint8_t *)input->bytes;

	stream->is_kept |= stream->kept_sz + sz == wanted_sz || input->copied_sz < input->sz;
	skip_body(stream, input);

	bool is_ready = direction->waits_for_end ? !stream->left_sz : stream->is_kept;

	if (sz && (stream->kept || !is_ready)) {
		stream->kept = stream->kept ?: must_calloc(1, wanted_sz);
		memcpy(stream->kept + stream->kept_sz, bytes, sz);
	}
	stream->kept_sz += sz;
	*out = (struct frame_view){ stream->header, stream->kept ?: bytes, stream->kept_sz,
				    stream->body_sz, stream->follows_gap };
	return is_ready;
}

/* The frame is valid until the next call. */
static enum frame_step next_frame(struct frame_stream *stream, const struct direction *direction,
				  struct wire_bytes *input, struct frame_view *out)
{
	if (stream->is_given) {
		skip_body(stream, input);
		if (stream->left_sz)
			return FRAME_NONE;
		end_frame(stream);
	}
	if (stream->header_sz < direction->header_sz) {
		enum frame_step step = read_header(stream, direction, input);

		if (step != FRAME_FOUND)
			return step;
	}
	if (!read_body(stream, direction, input, out))
		return FRAME_NONE;
	stream->is_given = true;
	stream->follows_gap = false;
	return FRAME_FOUND;
}

static struct wire_message skip_requests(const struct framing *framing, struct framed *state,
					 struct wire_bytes *input)
{
	fall_out_of_step(&state->requests);
	wire_skip(input, input->sz);
	return framing->lose_requests ? framing->lose_requests(state)
				      : (struct wire_message){ .step = MESSAGE_UNSEEN };
}

static struct wire_message read_request(const struct framing *framing, struct framed *state,
					struct wire_bytes *input)
{
	const struct direction direction = { framing->header_sz, REQUEST_KEPT_SZ,
					     framing->request_body_sz, false };
	struct frame_stream *stream = &state->requests;
	struct frame_view frame;

	if (!stream->is_in_step) {
		if (!wire_starts(input, framing->starts))
			return skip_requests(framing, state, input);
		stream->is_in_step = stream->follows_gap = true;
	}
	if (stream->is_given && stream->left_sz) {
		skip_body(stream, input);
		return call_queue_continue(&state->calls);
	}
	switch (next_frame(stream, &direction, input, &frame)) {
	case FRAME_FOUND:
		return framing->take_request(state, &frame);
	case FRAME_IN_HOLE:
		return skip_requests(framing, state, input);
	case FRAME_INVALID:
		/* The start of a write may only have looked like a frame's. */
		if (!stream->follows_gap)
			return UNREADABLE;
		state->calls.strike_cnt++;
		return skip_requests(framing, state, input);
	default:
		return (struct wire_message){ 0 };
	}
}

struct wire_message framed_next_request(const struct framing *framing, struct framed *state,
					struct wire_bytes *input)
{
	for (wire_skip(input, 0); input->sz;) {
		struct wire_message message = read_request(framing, state, input);

		if (message.step && !(message.step == MESSAGE_PART && input->begun)) {
			input->begun = true;
			return message;
		}
	}
	return (struct wire_message){ 0 };
}

/* Whether frames lead from here exactly to the end of the read, and one of them ends a reply. */
static bool starts_replies(const struct framing *framing, const struct wire_bytes *input)
{
	const uint8_t *at = (const uint8_t *)input->bytes;
	size_t left_sz = input->copied_sz;
	bool has_end = false;

	if (!framing->ends_reply)
		return left_sz >= framing->header_sz && framing->reply_body_sz(at) >= 0;
	while (left_sz >= framing->header_sz) {
		size_t sz = (size_t)framing->reply_body_sz(at);

		left_sz -= framing->header_sz;
		if (sz > left_sz)
			return false;
		has_end |= framing->ends_reply(
			&(struct frame_view){ at, at + framing->header_sz, sz, sz, false });
		at += framing->header_sz + sz;
		left_sz -= sz;
	}
	return has_end && !left_sz && input->copied_sz == input->sz;
}

/* What is passed over can only be a part of a reply if a single call is open. */
static void find_replies(const struct framing *framing, struct framed *state,
			 struct wire_bytes *input)
{
	struct call_queue *calls = &state->calls;
	size_t sz = input->sz;
	bool is_all_seen = input->copied_sz == sz;
	size_t searched_sz =
		framing->ends_reply ? MIN(SEARCHED_SZ, is_all_seen ? sz : input->tail_sz) : 0;

	if (!starts_replies(framing, input)) {
		wire_skip(input, sz - searched_sz);
		while (input->sz && !starts_replies(framing, input))
			wire_skip(input, 1);
		calls->reply.sz += sz - input->sz;
		if (calls->cnt > 1 || (!input->sz && searched_sz < SCRAP_MAX_SZ))
			call_queue_abandon(calls, is_all_seen);
	}
	state->replies.is_in_step = state->replies.follows_gap = input->sz;
}

static struct wire_message read_reply(const struct framing *framing, struct framed *state,
				      struct wire_bytes *input)
{
	const struct direction direction = { framing->header_sz, framing->reply_kept_sz,
					     framing->reply_body_sz, true };
	struct frame_stream *stream = &state->replies;
	struct frame_view frame;
	enum frame_step step = next_frame(stream, &direction, input, &frame);

	if (step == FRAME_FOUND) {
		state->calls.reply.sz += framing->header_sz + frame.body_sz;
		return framing->take_reply(state, &frame);
	}
	if (step == FRAME_INVALID)
		call_queue_abandon(&state->calls, true);
	if (step == FRAME_IN_HOLE)
		state->calls.reply.sz += stream->header_sz;
	if (step != FRAME_NONE)
		fall_out_of_step(stream);
	return (struct wire_message){ 0 };
}

struct wire_message framed_next_reply(const struct framing *framing, struct framed *state,
				      struct wire_bytes *input)
{
	struct wire_message message;

	wire_skip(input, 0);
	while (!(message = call_queue_due(&state->calls, input)).step && input->sz) {
		state->calls.has_part = true;
		if (!state->replies.is_in_step)
			find_replies(framing, state, input);
		else if ((message = read_reply(framing, state, input)).step)
			break;
	}
	return message;
}
