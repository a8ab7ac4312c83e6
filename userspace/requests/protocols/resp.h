/* Splits Redis's RESP2 and RESP3 into values, however reads and writes cut them. */
#pragma once

#include "userspace/requests/protocols/protocol.h"

#define RESP_TEXT_SZ 32

struct resp_value {
	char type; /* its first byte, such as '$' or '*' */
	int64_t number; /* a length or a count, or an integer's value */
	char text[RESP_TEXT_SZ]; /* the start of a string, as far as it was seen */
	size_t text_sz;
	uint64_t index; /* in its message, whose outermost value is 0 */
	bool is_last;
};

/* All zeroes is one between two messages. */
struct resp_stream {
	struct resp_value value;
	uint64_t given_cnt, pending_cnt; /* values of this message */
	uint64_t string_left_sz; /* with the line's end after it */
	bool is_in_value;
	bool is_text_whole; /* `text` has all that it will get */
};

enum resp_step {
	RESP_NONE, /* the input is used up */
	RESP_VALUE, /* `value` is complete. An aggregate comes before its members */
	RESP_IN_HOLE, /* after these two, the stream has to be zeroed */
	RESP_INVALID,
};

enum resp_step resp_next(struct resp_stream *stream, struct wire_bytes *input);
