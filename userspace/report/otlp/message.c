#include "userspace/report/otlp/message.h"

#include <endian.h>
#include <inttypes.h>

#include "userspace/report/json/values.h"
#include "userspace/report/wording/format.h"

#define KEY_VALUE_KEY OTLP_FIELD(1, "key")
#define KEY_VALUE_VALUE OTLP_FIELD(2, "value")
#define VALUE_STRING OTLP_FIELD(1, "stringValue")
#define VALUE_BOOL OTLP_FIELD(2, "boolValue")
#define VALUE_INT OTLP_FIELD(3, "intValue")
#define VALUE_DOUBLE OTLP_FIELD(4, "doubleValue")

struct otlp_message otlp_message_new(enum otlp_encoding encoding)
{
	return (struct otlp_message){ encoding,
				      .json = encoding == OTLP_JSON ? json_object() : NULL };
}

struct otlp_message otlp_message_with_attributes(enum otlp_encoding encoding, uint32_t number)
{
	struct otlp_message message = otlp_message_new(encoding);

	message.attributes = OTLP_LIST(number, "attributes");
	return message;
}

byte_list otlp_message_finish(struct otlp_message *message)
{
	if (!message->json)
		return message->bytes;

	char *text = cJSON_PrintUnformatted(message->json);

	if (!text)
		out_of_memory();
	cJSON_Delete(message->json);
	return (byte_list){ (uint8_t *)text, strlen(text), strlen(text) + 1 };
}

static void put_json(struct otlp_message *message, struct otlp_field field, cJSON *value)
{
	if (field.is_repeated)
		json_append(cJSON_GetObjectItemCaseSensitive(message->json, field.name)
				    ?: json_add(message->json, field.name, json_array()),
			    value);
	else
		json_add(message->json, field.name, value);
}

/* JSON's own numbers cannot hold 64 bits. */
static cJSON *json_decimal(uint64_t value)
{
	return json_text(format_figure("%" PRIu64, value).text);
}

void otlp_put_text(struct otlp_message *message, struct otlp_field field, const char *text)
{
	if (message->json)
		put_json(message, field, json_text(text));
	else
		protobuf_put_bytes(&message->bytes, field.number, text, strlen(text));
}

void otlp_put_enum(struct otlp_message *message, struct otlp_field field, uint32_t value)
{
	if (message->json)
		put_json(message, field, json_count(value));
	else
		protobuf_put_number(&message->bytes, field.number, value);
}

void otlp_put_flags(struct otlp_message *message, struct otlp_field field, uint32_t flags)
{
	if (message->json)
		put_json(message, field, json_count(flags));
	else
		protobuf_put_fixed32(&message->bytes, field.number, flags);
}

void otlp_put_time(struct otlp_message *message, struct otlp_field field, uint64_t wall_ns)
{
	if (message->json)
		put_json(message, field, json_decimal(wall_ns));
	else
		protobuf_put_fixed64(&message->bytes, field.number, wall_ns);
}

void otlp_put_trace_id(struct otlp_message *message, struct otlp_field field, struct trace_id id)
{
	const uint64_t words[] = { htobe64(id.high), htobe64(id.low) };

	if (message->json)
		put_json(message, field,
			 json_text(
				 format_figure("%016" PRIx64 "%016" PRIx64, id.high, id.low).text));
	else
		protobuf_put_bytes(&message->bytes, field.number, words, sizeof(words));
}

void otlp_put_span_id(struct otlp_message *message, struct otlp_field field, uint64_t id)
{
	uint64_t word = htobe64(id);

	if (message->json)
		put_json(message, field, json_text(format_figure("%016" PRIx64, id).text));
	else
		protobuf_put_bytes(&message->bytes, field.number, &word, sizeof(word));
}

void otlp_put_message(struct otlp_message *message, struct otlp_field field,
		      struct otlp_message *inner)
{
	if (message->json)
		put_json(message, field, inner->json);
	else
		protobuf_put_message(&message->bytes, field.number, &inner->bytes);
}

void otlp_put_finished(struct otlp_message *message, struct otlp_field field,
		       const byte_list *inner)
{
	if (message->json)
		put_json(message, field, cJSON_CreateRaw((const char *)inner->items));
	else
		protobuf_put_bytes(&message->bytes, field.number, inner->items, inner->cnt);
}

void otlp_put_text_value(struct otlp_message *message, struct otlp_field field, const char *text)
{
	struct otlp_message value = otlp_message_new(message->encoding);

	otlp_put_text(&value, VALUE_STRING, text);
	otlp_put_message(message, field, &value);
}

static void add_value(struct otlp_message *message, const char *key, struct otlp_message *value)
{
	struct otlp_message pair = otlp_message_new(message->encoding);

	otlp_put_text(&pair, KEY_VALUE_KEY, key);
	otlp_put_message(&pair, KEY_VALUE_VALUE, value);
	otlp_put_message(message, message->attributes, &pair);
}

void otlp_add_text(struct otlp_message *message, const char *key, const char *text)
{
	if (!text || !*text)
		return;

	struct otlp_message value = otlp_message_new(message->encoding);

	otlp_put_text(&value, VALUE_STRING, text);
	add_value(message, key, &value);
}

void otlp_add_own_text(struct otlp_message *message, const char *key, char *text)
{
	otlp_add_text(message, key, text);
	free(text);
}

void otlp_add_count(struct otlp_message *message, const char *key, uint64_t cnt)
{
	struct otlp_message value = otlp_message_new(message->encoding);

	cnt = MIN(cnt, INT64_MAX);
	if (value.json)
		put_json(&value, VALUE_INT, json_decimal(cnt));
	else
		protobuf_put_number(&value.bytes, VALUE_INT.number, cnt);
	add_value(message, key, &value);
}

void otlp_add_ms(struct otlp_message *message, const char *key, uint64_t ns)
{
	struct otlp_message value = otlp_message_new(message->encoding);
	uint64_t whole_us = ns / NS_PER_US;
	union {
		double ms;
		uint64_t bits;
	} number = { ns_to_ms(whole_us * NS_PER_US) };

	if (value.json)
		put_json(&value, VALUE_DOUBLE, json_rounded(number.ms, 3));
	else
		protobuf_put_fixed64(&value.bytes, VALUE_DOUBLE.number, number.bits);
	add_value(message, key, &value);
}

void otlp_add_flag(struct otlp_message *message, const char *key, bool is_true)
{
	if (!is_true)
		return;

	struct otlp_message value = otlp_message_new(message->encoding);

	if (value.json)
		put_json(&value, VALUE_BOOL, cJSON_CreateTrue());
	else
		protobuf_put_number(&value.bytes, VALUE_BOOL.number, 1);
	add_value(message, key, &value);
}
