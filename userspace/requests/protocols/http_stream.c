#include "userspace/requests/protocols/http_stream.h"

#include <ctype.h>
#include <stdio.h>

#include "core/memory.h"
#include "core/route.h"
#include "core/text.h"

#define METHOD_MIN_SZ 3
#define TRACEPARENT_SZ 55
#define TRACE_ID_SZ 32
#define SPAN_ID_SZ 16
#define HEX "0123456789abcdefABCDEF"
#define FILLER_SZ (64 * KIB)
#define EVENT_STREAM "text/event-stream"

/* `*sz` goes on counting past the room. */
static void append(char *text, size_t room_sz, size_t *sz, const char *more, size_t more_sz)
{
	size_t used_sz = MIN(*sz, room_sz - 1), taken_sz = MIN(more_sz, room_sz - 1 - used_sz);

	memcpy(text + used_sz, more, taken_sz);
	text[used_sz + taken_sz] = '\0';
	*sz += more_sz;
}

/* From "parentid-flags". */
static struct trace_parent parent_of(const char *text)
{
	const char *flags = text + SPAN_ID_SZ + 1;
	bool is_valid =
		strspn(text, HEX) == SPAN_ID_SZ && flags[-1] == '-' && strspn(flags, HEX) == 2;
	uint64_t span_id = is_valid ? strtoull(text, NULL, 16) : 0;

	return (struct trace_parent){ span_id, span_id ? (uint8_t)strtoul(flags, NULL, 16) : 0 };
}

/* version-traceid-parentid-flags */
bool take_traceparent(const char *traceparent, struct message_head *head)
{
	const char *id = traceparent + 3;

	if (strlen(traceparent) < TRACEPARENT_SZ || strspn(traceparent, HEX) != 2 ||
	    traceparent[2] != '-' || strspn(id, HEX) != TRACE_ID_SZ || id[TRACE_ID_SZ] != '-' ||
	    strspn(id, "0") == TRACE_ID_SZ)
		return false;
	for (size_t i = 0; i < TRACE_ID_SZ; i++)
		head->trace_id[i] = (char)tolower((unsigned char)id[i]);
	head->trace_id[TRACE_ID_SZ] = '\0';
	head->parent = parent_of(id + TRACE_ID_SZ + 1);
	return true;
}

static void take_request_id(struct http_stream *stream, size_t sz)
{
	copy_printable(stream->head.request_id, HEAD_VALUE_SZ, stream->value, sz);
	if (!stream->has_traceparent)
		memcpy(stream->head.trace_id, stream->head.request_id, HEAD_VALUE_SZ);
}

static bool is_name(const struct http_stream *stream, const char *name)
{
	return stream->name_sz == strlen(name) && strcasecmp(stream->name, name) == 0;
}

static int on_header(llhttp_t *parser)
{
	struct http_stream *stream = parser->data;
	size_t sz = MIN(stream->value_sz, sizeof(stream->value) - 1);

	while (sz && isblank((unsigned char)stream->value[sz - 1]))
		sz--;
	stream->value[sz] = '\0';
	if (is_name(stream, "traceparent"))
		stream->has_traceparent |= take_traceparent(stream->value, &stream->head);
	else if (is_name(stream, "x-request-id"))
		take_request_id(stream, sz);
	else if (is_name(stream, "accept"))
		stream->head.asks_for_events = sz == strlen(EVENT_STREAM) &&
					       strncasecmp(stream->value, EVENT_STREAM, sz) == 0;
	else if (is_name(stream, "host"))
		copy_printable(stream->head.host, HEAD_VALUE_SZ, stream->value, sz);
	stream->name_sz = stream->value_sz = 0;
	return 0;
}

static int on_url(llhttp_t *parser, const char *bytes, size_t sz)
{
	struct http_stream *stream = parser->data;

	append(stream->url, sizeof(stream->url), &stream->url_sz, bytes, sz);
	return 0;
}

static int on_name(llhttp_t *parser, const char *bytes, size_t sz)
{
	struct http_stream *stream = parser->data;

	append(stream->name, sizeof(stream->name), &stream->name_sz, bytes, sz);
	return 0;
}

static int on_value(llhttp_t *parser, const char *bytes, size_t sz)
{
	struct http_stream *stream = parser->data;

	append(stream->value, sizeof(stream->value), &stream->value_sz, bytes, sz);
	return 0;
}

static void end_head(struct http_stream *stream)
{
	stream->head.status = stream->parser.status_code;
	if (stream->of_responses)
		return;
	path_of_target(stream->head.path, REQUEST_PATH_SZ, stream->url);
	graphql_name_of_target(stream->url, stream->head.operation);
	stream->body = (struct graphql_scan){ 0 };
}

static int pause_at(struct http_stream *stream, enum message_step step, enum http_phase next)
{
	stream->step = step;
	stream->phase = next;
	return HPE_PAUSED;
}

static int on_head(llhttp_t *parser)
{
	struct http_stream *stream = parser->data;
	unsigned int status = parser->status_code;

	end_head(stream);
	if (stream->answers_head || status == HTTP_STATUS_NO_CONTENT ||
	    status == HTTP_STATUS_NOT_MODIFIED)
		parser->flags |= F_SKIPBODY;
	return pause_at(stream, MESSAGE_HEAD, HTTP_AFTER_HEAD);
}

static int on_body(llhttp_t *parser, const char *bytes, size_t sz)
{
	struct http_stream *stream = parser->data;

	if (!stream->of_responses) {
		graphql_scan_body(&stream->body, bytes, sz);
		graphql_copy_name(&stream->body, stream->head.operation);
	}
	return 0;
}

static int on_end(llhttp_t *parser)
{
	return pause_at(parser->data, MESSAGE_END, HTTP_BETWEEN);
}

static const llhttp_settings_t head_callbacks = { .on_url = on_url,
						  .on_header_field = on_name,
						  .on_header_value = on_value,
						  .on_header_value_complete = on_header,
						  .on_headers_complete = on_head };
/* Trailers are not read. */
static llhttp_settings_t body_callbacks = { .on_body = on_body, .on_message_complete = on_end };

/* Returns how many of the bytes were used. */
static size_t parse(struct http_stream *stream, const char *bytes, size_t sz)
{
	llhttp_t *parser = &stream->parser;

	stream->step = MESSAGE_NONE;
	parser->data = stream;
	if (llhttp_execute(parser, bytes, sz) == HPE_OK)
		return sz;
	llhttp_resume(parser);
	return (size_t)(llhttp_get_error_pos(parser) - bytes);
}

static enum message_step give_up(struct http_stream *stream, struct wire_bytes *input,
				 enum message_step step)
{
	stream->phase = HTTP_BETWEEN;
	wire_skip(input, input->sz);
	return step;
}

static bool is_method_letter(char letter)
{
	return (letter >= 'A' && letter <= 'Z') || letter == '-' || letter == '_';
}

/* Stricter than the start of a message between two others, since this may be a body. */
static bool starts_message(const struct http_stream *stream, const struct wire_bytes *input)
{
	const char *bytes = input->bytes;
	size_t sz = 0;

	if (stream->of_responses)
		return input->copied_sz > strlen("HTTP/1.") &&
		       memcmp(bytes, "HTTP/1.", strlen("HTTP/1.")) == 0;
	while (sz < MIN(input->copied_sz, METHOD_SZ) && is_method_letter(bytes[sz]))
		sz++;
	return sz >= METHOD_MIN_SZ && sz + 2 <= input->copied_sz &&
	       memcmp(bytes + sz, " /", 2) == 0;
}

static enum message_step begin(struct http_stream *stream, struct wire_bytes *input)
{
	while (input->copied_sz && (*input->bytes == '\r' || *input->bytes == '\n'))
		wire_skip(input, 1);
	if (!input->sz)
		return MESSAGE_NONE;
	if (!input->copied_sz && input->begun)
		return give_up(stream, input, MESSAGE_UNSEEN);
	if (!input->copied_sz || !is_method_letter(*input->bytes) ||
	    (stream->of_responses && *input->bytes != 'H'))
		return give_up(stream, input, MESSAGE_OTHER);

	struct message_head *head = &stream->head;

	head->method[0] = head->path[0] = head->host[0] = head->trace_id[0] = stream->url[0] = '\0';
	head->request_id[0] = head->operation[0] = '\0';
	head->asks_for_events = false;
	head->parent = (struct trace_parent){ 0 };
	stream->method_sz = stream->name_sz = stream->value_sz = stream->url_sz = 0;
	stream->has_traceparent = false;
	stream->phase = stream->of_responses ? HTTP_IN_HEAD : HTTP_IN_METHOD;
	llhttp_init(&stream->parser, stream->of_responses ? HTTP_RESPONSE : HTTP_REQUEST,
		    &head_callbacks);
	return MESSAGE_BEGIN;
}

/*
 * The llhttp of Debian 12 refuses methods that Node accepts or sends, such as QUERY. Only those are
 * parsed as SEARCH, which is QUERY's former name. The head keeps the real one.
 */
static const char *method_for_parser(const char *method)
{
#define METHOD_TEXT(number, name, text) #text,
	static const char *const known[] = { HTTP_METHOD_MAP(METHOD_TEXT) };

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (text_equals(method, known[i]))
			return method;
	return "SEARCH";
}

static enum message_step read_method(struct http_stream *stream, struct wire_bytes *input)
{
	char *method = stream->head.method;

	for (; input->copied_sz && *input->bytes != ' '; wire_skip(input, 1)) {
		if (!is_method_letter(*input->bytes) || stream->method_sz == METHOD_SZ - 1)
			return give_up(stream, input, MESSAGE_OTHER);
		append(method, METHOD_SZ, &stream->method_sz, input->bytes, 1);
	}
	if (!input->sz)
		return MESSAGE_NONE;
	if (!input->copied_sz && stream->method_sz)
		return give_up(stream, input, MESSAGE_UNSEEN);
	if (!input->copied_sz || stream->method_sz < METHOD_MIN_SZ)
		return give_up(stream, input, MESSAGE_OTHER);
	if (text_equals(method, "PRI"))
		return give_up(stream, input, MESSAGE_HTTP2);

	const char *known = method_for_parser(method);

	stream->phase = HTTP_IN_HEAD;
	parse(stream, known, strlen(known));
	return MESSAGE_NONE;
}

static enum message_step read_seen(struct http_stream *stream, struct wire_bytes *input)
{
	size_t sz = parse(stream, input->bytes, input->copied_sz);

	if (stream->parser.error)
		return give_up(stream, input, MESSAGE_MALFORMED);
	wire_skip(input, sz - (stream->phase == HTTP_AFTER_HEAD));
	return stream->step;
}

/* A message without a body ends here. */
static enum message_step begin_body(struct http_stream *stream, struct wire_bytes *input)
{
	wire_skip(input, 1);
	stream->phase = HTTP_IN_BODY;
	stream->parser.settings = &body_callbacks;
	parse(stream, "", 0);
	return stream->parser.error ? give_up(stream, input, MESSAGE_MALFORMED) : stream->step;
}

/* The parser only counts the bytes of a body, and refuses zeroes anywhere else. */
static enum message_step read_unseen(struct http_stream *stream, struct wire_bytes *input)
{
	static char filler[FILLER_SZ];

	if (stream->phase == HTTP_IN_HEAD) {
		if (!stream->parser.http_major)
			return give_up(stream, input, MESSAGE_UNSEEN);
		end_head(stream);
		stream->phase = HTTP_BLIND;
		return MESSAGE_HEAD;
	}

	/* Two bytes after a chunk's data can only end its line. */
	uint64_t data_sz = llhttp_message_needs_eof(&stream->parser)
				   ? UINT64_MAX
				   : stream->parser.content_length;
	size_t unseen_sz = input->sz - input->tail_sz;
	bool ends_line = !data_sz && unseen_sz == strlen("\r\n");

	if (!data_sz && !ends_line) {
		stream->phase = HTTP_BLIND;
		return MESSAGE_NONE;
	}
	wire_skip(input,
		  ends_line ? parse(stream, "\r\n", unseen_sz)
			    : parse(stream, filler, MIN(MIN(unseen_sz, data_sz), sizeof(filler))));
	if (stream->parser.error)
		stream->phase = HTTP_BLIND;
	return stream->step;
}

/* Whether these bytes end with the last chunk, any trailers, and an empty line. */
static bool ends_chunks(const char *bytes, size_t sz)
{
	if (sz < strlen("0\r\n\r\n") || memcmp(bytes + sz - 4, "\r\n\r\n", 4) != 0)
		return false;
	for (const char *end = bytes + sz - 4;;) {
		const char *newline = memrchr(bytes, '\n', (size_t)(end - bytes));
		const char *line = newline ? newline + 1 : bytes;

		if (newline && (newline == bytes || newline[-1] != '\r'))
			return false;
		if (end - line == 1 && *line == '0')
			return true;
		if (!newline || !memchr(line, ':', (size_t)(end - line)))
			return false;
		end = newline - 1;
	}
}

static enum message_step read_blindly(struct http_stream *stream, struct wire_bytes *input)
{
	if (!input->begun && starts_message(stream, input)) {
		stream->phase = HTTP_BETWEEN;
		return MESSAGE_ENDED_BEFORE;
	}
	if (input->copied_sz < input->sz)
		wire_skip(input, input->sz - input->tail_sz);
	if (ends_chunks(input->bytes, input->copied_sz))
		return give_up(stream, input, MESSAGE_END);
	wire_skip(input, input->sz);
	return MESSAGE_NONE;
}

enum message_step http_stream_next(struct http_stream *stream, struct wire_bytes *input)
{
	enum message_step step = MESSAGE_NONE;

	wire_skip(input, 0);
	for (; input->sz && step == MESSAGE_NONE; input->begun = true) {
		if (stream->phase == HTTP_BETWEEN)
			step = begin(stream, input);
		else if (stream->phase == HTTP_IN_METHOD)
			step = read_method(stream, input);
		else if (stream->phase == HTTP_AFTER_HEAD)
			step = begin_body(stream, input);
		else if (stream->phase == HTTP_BLIND)
			step = read_blindly(stream, input);
		else
			step = input->copied_sz ? read_seen(stream, input)
						: read_unseen(stream, input);
	}
	return step;
}

bool http_stream_has_no_end(const struct http_stream *stream)
{
	const llhttp_t *parser = &stream->parser;

	if (stream->phase != HTTP_BLIND && stream->phase != HTTP_IN_BODY)
		return false;
	return !(parser->flags & F_CHUNKED) &&
	       (stream->phase == HTTP_BLIND || !(parser->flags & F_CONTENT_LENGTH));
}

bool http_stream_is_chunked(const struct http_stream *stream)
{
	return (stream->phase == HTTP_BLIND || stream->phase == HTTP_IN_BODY) &&
	       (stream->parser.flags & F_CHUNKED);
}
