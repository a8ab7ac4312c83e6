#include "userspace/server/otlp/reply.h"

#include <pb_decode.h>
#include <time.h>

#include "core/clock.h"
#include "core/mask/mask.h"
#include "core/text.h"

#define RESPONSE_PARTIAL_SUCCESS 1
#define PARTIAL_REJECTED 1
/* In a partial success, and in the google.rpc.Status of a failure. */
#define MESSAGE_FIELD 2
#define SECRET_MIN_SZ 4

static const char *const rejected_keys[OTLP_SIGNAL_CNT] = {
	[OTLP_TRACES] = "rejectedSpans",
	[OTLP_LOGS] = "rejectedLogRecords",
};

struct reply_fields {
	int64_t rejected_cnt;
	char *message;
};

bool otlp_status_is_success(int status)
{
	return status >= 200 && status < 300;
}

bool otlp_status_is_retryable(int status)
{
	return status == 429 || (status >= 502 && status <= 504);
}

/* Leaves the stream at the value of the first such field. */
static bool seek_field(pb_istream_t *stream, uint32_t number, pb_wire_type_t wanted)
{
	pb_wire_type_t type;
	uint32_t found;
	bool is_at_end;

	while (pb_decode_tag(stream, &type, &found, &is_at_end)) {
		if (found == number && type == wanted)
			return true;
		if (!pb_skip_field(stream, type))
			break;
	}
	return false;
}

static bool find_bytes(pb_istream_t message, uint32_t number, pb_istream_t *out)
{
	return seek_field(&message, number, PB_WT_STRING) &&
	       pb_make_string_substream(&message, out);
}

static struct reply_fields read_protobuf(bool is_success, const uint8_t *body, size_t sz)
{
	pb_istream_t message = pb_istream_from_buffer(body, sz), text;
	struct reply_fields fields = { 0 };
	uint64_t cnt;

	if (is_success && !find_bytes(message, RESPONSE_PARTIAL_SUCCESS, &message))
		return fields;
	if (find_bytes(message, MESSAGE_FIELD, &text)) {
		fields.message = must_calloc(text.bytes_left + 1, 1);
		pb_read(&text, (pb_byte_t *)fields.message, text.bytes_left);
	}
	if (is_success && seek_field(&message, PARTIAL_REJECTED, PB_WT_VARINT) &&
	    pb_decode_varint(&message, &cnt))
		fields.rejected_cnt = (int64_t)cnt;
	return fields;
}

static struct reply_fields read_json(bool is_success, enum otlp_signal signal, const uint8_t *body,
				     size_t sz)
{
	cJSON *root = cJSON_ParseWithLength((const char *)body, sz);
	const cJSON *partial = is_success ? cJSON_GetObjectItem(root, "partialSuccess") : NULL;
	const cJSON *cnt = cJSON_GetObjectItem(partial, rejected_keys[signal]);
	const char *message =
		cJSON_GetStringValue(is_success ? cJSON_GetObjectItem(partial, "errorMessage")
						: cJSON_GetObjectItem(root, "message"));
	struct reply_fields fields = { .message = message ? must_strdup(message) : NULL };

	if (cJSON_IsString(cnt))
		fields.rejected_cnt = strtoll(cnt->valuestring, NULL, 10);
	else if (cJSON_IsNumber(cnt))
		fields.rejected_cnt = cnt->valueint;
	cJSON_Delete(root);
	return fields;
}

/* Whether any word of `secret`, such as the token after "Bearer", is in the message. */
static bool quotes(const char *message, const char *secret)
{
	for (size_t sz; *secret; secret += sz + (secret[sz] != '\0')) {
		sz = strcspn(secret, " =&");
		if (sz >= SECRET_MIN_SZ && memmem(message, strlen(message), secret, sz))
			return true;
	}
	return false;
}

static bool quotes_a_secret(const struct otlp_endpoint *endpoint, const char *message)
{
	const char *query = strchr(endpoint->target, '?');

	array_for_each(header, &endpoint->headers)
		if (quotes(message, header->value))
			return true;
	return query && quotes(message, query + 1);
}

struct otlp_reply otlp_reply_read(const struct otlp_endpoint *endpoint, int status,
				  const uint8_t *body, size_t sz)
{
	bool is_success = otlp_status_is_success(status);
	/* A gateway may refuse in JSON, whatever it was sent. */
	bool is_json = endpoint->encoding == OTLP_JSON || (!is_success && sz && *body == '{');
	struct reply_fields fields = is_json ? read_json(is_success, endpoint->signal, body, sz)
					     : read_protobuf(is_success, body, sz);
	struct otlp_reply reply = { .rejected_cnt = (uint64_t)MAX(fields.rejected_cnt, 0) };

	if (fields.message)
		mask_copy(MASK_NAME, reply.message, sizeof(reply.message),
			  quotes_a_secret(endpoint, fields.message)
				  ? "(not shown, since it quotes a secret)"
				  : fields.message);
	free(fields.message);
	return reply;
}

uint64_t otlp_retry_after_ns(const char *header, uint64_t wall_ns, uint64_t max_ns)
{
	const char *digits = header + strspn(header, " \t");
	size_t digit_cnt = strspn(digits, "0123456789");
	struct tm date = { 0 };
	time_t until;
	uint64_t seconds = 0;

	if (digit_cnt && !digits[digit_cnt + strspn(digits + digit_cnt, " \t")])
		seconds = strtoull(digits, NULL, 10);
	else if (strptime(header, " %a, %d %b %Y %H:%M:%S GMT", &date) &&
		 (until = timegm(&date)) > 0)
		seconds = saturating_sub((uint64_t)until, wall_ns / NS_PER_S);
	return seconds > max_ns / NS_PER_S ? max_ns : seconds * NS_PER_S;
}
