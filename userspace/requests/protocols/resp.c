#include "userspace/requests/protocols/resp.h"

#include <string.h>

#include "core/memory.h"

#define LINE_END_SZ 2
#define LENGTH_MAX UINT32_MAX

enum value_form {
	FORM_NONE,
	FORM_LINE,
	FORM_STRING,
	FORM_LIST,
	FORM_PAIRS,
};

static const uint8_t forms[UINT8_MAX + 1] = {
	['+'] = FORM_LINE,   ['-'] = FORM_LINE,	  [':'] = FORM_LINE,  ['_'] = FORM_LINE,
	['#'] = FORM_LINE,   [','] = FORM_LINE,	  ['('] = FORM_LINE,  ['$'] = FORM_STRING,
	['!'] = FORM_STRING, ['='] = FORM_STRING, ['*'] = FORM_LIST,  ['~'] = FORM_LIST,
	['>'] = FORM_LIST,   ['%'] = FORM_PAIRS,  ['|'] = FORM_PAIRS,
};

static void keep_text(struct resp_value *value, const char *bytes, size_t sz)
{
	sz = MIN(sz, sizeof(value->text) - value->text_sz);
	if (sz)
		memcpy(value->text + value->text_sz, bytes, sz);
	value->text_sz += sz;
}

/* From a line that ends in a carriage return. */
static bool read_number(struct resp_value *value)
{
	bool is_negative = value->text_sz && *value->text == '-';
	size_t at = is_negative;

	for (; at < value->text_sz && value->text[at] >= '0' && value->text[at] <= '9' &&
	       value->number <= LENGTH_MAX;
	     at++)
		value->number = value->number * 10 + (value->text[at] - '0');
	if (is_negative)
		value->number = -value->number;
	return at > is_negative && at + 1 == value->text_sz && value->text[at] == '\r' &&
	       value->number >= -1 && value->number <= LENGTH_MAX;
}

static enum resp_step give(struct resp_stream *stream)
{
	struct resp_value *value = &stream->value;

	value->index = stream->given_cnt++;
	/* Attributes stand before the value that they are about. */
	stream->pending_cnt -= value->type != '|';
	value->is_last = !stream->pending_cnt;
	if (value->is_last)
		stream->given_cnt = 0;
	stream->is_in_value = false;
	return RESP_VALUE;
}

static enum resp_step read_string(struct resp_stream *stream, struct wire_bytes *input)
{
	size_t sz = MIN(stream->string_left_sz, input->sz);

	if (!stream->is_text_whole && stream->string_left_sz > LINE_END_SZ)
		keep_text(&stream->value, input->bytes,
			  MIN(stream->string_left_sz - LINE_END_SZ, input->copied_sz));
	stream->is_text_whole |= input->copied_sz < sz;
	stream->string_left_sz -= sz;
	wire_skip(input, sz);
	return stream->string_left_sz ? RESP_NONE : give(stream);
}

static enum resp_step end_line(struct resp_stream *stream)
{
	struct resp_value *value = &stream->value;
	enum value_form form = forms[(uint8_t)value->type];

	if (!read_number(value) && form != FORM_LINE)
		return RESP_INVALID;
	if (form != FORM_LINE)
		value->text_sz = 0;
	if (form == FORM_STRING && value->number >= 0) {
		stream->string_left_sz = (uint64_t)value->number + LINE_END_SZ;
		stream->is_text_whole = false;
		return RESP_NONE;
	}
	if (form >= FORM_LIST && value->number > 0)
		stream->pending_cnt += (uint64_t)value->number * (form == FORM_PAIRS ? 2 : 1);
	return give(stream);
}

static enum resp_step read_line(struct resp_stream *stream, struct wire_bytes *input)
{
	if (!input->copied_sz)
		return RESP_IN_HOLE;
	if (!stream->is_in_value) {
		stream->value = (struct resp_value){ .type = *input->bytes };
		stream->is_in_value = true;
		stream->pending_cnt += !stream->pending_cnt;
		wire_skip(input, 1);
		return forms[(uint8_t)stream->value.type] ? RESP_NONE : RESP_INVALID;
	}

	const char *end = memchr(input->bytes, '\n', input->copied_sz);
	size_t sz = end ? (size_t)(end - input->bytes) : input->copied_sz;

	keep_text(&stream->value, input->bytes, sz);
	wire_skip(input, sz + !!end);
	return end ? end_line(stream) : RESP_NONE;
}

enum resp_step resp_next(struct resp_stream *stream, struct wire_bytes *input)
{
	enum resp_step step = RESP_NONE;

	for (wire_skip(input, 0); input->sz && !step;)
		step = stream->string_left_sz ? read_string(stream, input)
					      : read_line(stream, input);
	return step;
}
