/* Turns events into bytes, by the tables of schema.c. */
#include "core/hash.h"
#include "userspace/recording/format/codec.h"

/* Ids count from 1 for each tag; 0 stands for no text, and for an empty stack. */
struct definition {
	UT_hash_handle hh;
	uint32_t id;
	uint8_t key[];
};

struct lane_key {
	uint64_t process_start_ticks;
	uint32_t kind, pid, tid;
	uint32_t source; /* keeps apart the counters that one process has from several */
};

/* The events of one kind and thread, each of which is stored as its changes to the one before. */
struct encoder_lane {
	UT_hash_handle hh;
	struct lane_key key;
	uint32_t id;
	uint64_t values[];
};

struct encoder {
	struct definition *definitions[TAG_LANE];
	struct encoder_lane *lanes;
	size_t definitions_sz;
	uint64_t time_ns;
	struct bytes body;
};

struct encoder *encoder_new(uint64_t start_ns)
{
	return must_copy(&(struct encoder){ .time_ns = start_ns }, sizeof(struct encoder));
}

void encoder_free(struct encoder *encoder)
{
	if (!encoder)
		return;
	for (size_t tag = 0; tag < ARRAY_SIZE(encoder->definitions); tag++)
		hash_free_all(encoder->definitions[tag], free);
	hash_free_all(encoder->lanes, free);
	array_free(&encoder->body);
	free(encoder);
}

size_t encoder_definitions_sz(const struct encoder *encoder)
{
	return encoder->definitions_sz;
}

/* Makes a record of the body, and empties that. */
static void put_record(struct encoder *encoder, uint64_t tag, struct bytes *out)
{
	bytes_put_number(out, tag);
	bytes_put_number(out, encoder->body.cnt);
	bytes_put(out, encoder->body.items, encoder->body.cnt);
	encoder->body.cnt = 0;
}

/* 0 if it has not been defined. */
static uint32_t find_id(const struct encoder *encoder, enum record_tag tag, const void *key,
			size_t key_sz)
{
	struct definition *definition;

	HASH_FIND(hh, encoder->definitions[tag], key, key_sz, definition);
	return definition ? definition->id : 0;
}

/* The body holds the definition, which a decoder needs `weight_sz` to keep. */
static uint32_t define(struct encoder *encoder, enum record_tag tag, const void *key, size_t key_sz,
		       size_t weight_sz, struct bytes *out)
{
	struct definition *definition = must_calloc(1, sizeof(*definition) + key_sz);

	memcpy(definition->key, key, key_sz);
	definition->id = HASH_COUNT(encoder->definitions[tag]) + 1;
	HASH_ADD_KEYPTR(hh, encoder->definitions[tag], definition->key, key_sz, definition);
	encoder->definitions_sz += weight_sz + DEFINITION_OVERHEAD_SZ;
	put_record(encoder, tag, out);
	return definition->id;
}

static uint32_t text_id(struct encoder *encoder, const char *text, struct bytes *out)
{
	if (!text)
		return 0;

	size_t sz = strnlen(text, STORED_TEXT_MAX_SZ - 1);
	uint32_t id = find_id(encoder, TAG_TEXT, text, sz);

	if (id)
		return id;
	bytes_put(&encoder->body, text, sz);
	return define(encoder, TAG_TEXT, text, sz, sz, out);
}

/* For all but stacks and histograms. */
static uint64_t plain_value(struct encoder *encoder, const struct field *field, const void *object,
			    struct bytes *out)
{
	if (field->type == FIELD_TEXT || field->type == FIELD_TEXT_OR_NULL)
		return text_id(encoder, *(const char *const *)field_in(field, object), out);
	return field_number(field, object);
}

/* The buckets that are not empty: how many, then for each its distance from the last, and count. */
static void put_histogram(struct bytes *body, const struct histogram *histogram)
{
	size_t cnt = 0, previous = 0;

	for (size_t i = 0; i < HISTOGRAM_BUCKET_CNT; i++)
		cnt += histogram->counts[i] != 0;
	bytes_put_number(body, cnt);
	for (size_t i = 0; i < HISTOGRAM_BUCKET_CNT; i++) {
		if (!histogram->counts[i])
			continue;
		bytes_put_number(body, i - previous);
		bytes_put_number(body, histogram->counts[i]);
		previous = i;
	}
}

/* A mask of the fields that differ from `before`, then those fields. */
static void put_changes(struct bytes *body, struct layout layout, const void *object,
			const uint64_t *before, const uint64_t *values)
{
	uint64_t mask = 0;

	for (size_t i = 0; i < layout.cnt; i++)
		if (layout.fields[i].type == FIELD_HISTOGRAM ? values[i] : values[i] != before[i])
			mask |= UINT64_C(1) << i;
	bytes_put_number(body, mask);
	for (; mask; mask &= mask - 1) {
		int i = __builtin_ctzll(mask);
		const struct field *field = &layout.fields[i];

		if (field->type == FIELD_HISTOGRAM)
			put_histogram(body,
				      *(const struct histogram *const *)field_in(field, object));
		else if (field->type == FIELD_RUNNING)
			bytes_put_number(body, zigzag(values[i] - before[i]));
		else
			bytes_put_number(body, values[i]);
	}
}

static uint32_t frame_id(struct encoder *encoder, const struct frame *frame, struct bytes *out)
{
	static const uint64_t zeroes[LAYOUT_FIELDS_MAX];
	uint32_t id = find_id(encoder, TAG_FRAME, &frame, sizeof(void *));

	if (id)
		return id;

	struct layout layout = frame_layout();
	uint64_t values[LAYOUT_FIELDS_MAX];

	for (size_t i = 0; i < layout.cnt; i++)
		values[i] = plain_value(encoder, &layout.fields[i], frame, out);
	put_changes(&encoder->body, layout, frame, zeroes, values);
	return define(encoder, TAG_FRAME, &frame, sizeof(void *), 0, out);
}

static uint32_t stack_id(struct encoder *encoder, const struct stack *stack, struct bytes *out)
{
	size_t cnt = MIN(stack->cnt, STORED_STACK_MAX);
	uint32_t ids[STORED_STACK_MAX];

	if (!cnt)
		return 0;
	for (size_t i = 0; i < cnt; i++)
		ids[i] = frame_id(encoder, stack->frames[i], out);

	uint32_t id = find_id(encoder, TAG_STACK, ids, cnt * sizeof(ids[0]));

	if (id)
		return id;
	for (size_t i = 0; i < cnt; i++)
		bytes_put_number(&encoder->body, ids[i]);
	return define(encoder, TAG_STACK, ids, cnt * sizeof(ids[0]), cnt * sizeof(void *), out);
}

static struct encoder_lane *lane_of(struct encoder *encoder, const struct event *event,
				    size_t field_cnt, struct bytes *out)
{
	struct lane_key key;
	struct encoder_lane *lane;

	/* It is hashed as bytes. */
	memset(&key, 0, sizeof(key));
	key.process_start_ticks = event->process_start_ticks;
	key.kind = event->kind;
	key.pid = (uint32_t)event->pid;
	key.tid = (uint32_t)event->tid;
	key.source = event->kind == EVENT_COUNTER ? event->counter.source : 0;
	HASH_FIND(hh, encoder->lanes, &key, sizeof(key), lane);
	if (lane)
		return lane;
	lane = must_calloc(1, sizeof(*lane) + field_cnt * sizeof(lane->values[0]));
	lane->key = key;
	lane->id = HASH_COUNT(encoder->lanes);
	HASH_ADD(hh, encoder->lanes, key, sizeof(key), lane);
	encoder->definitions_sz += LANE_WEIGHT_SZ + DEFINITION_OVERHEAD_SZ;
	bytes_put_number(&encoder->body, key.kind);
	bytes_put_number(&encoder->body, key.pid);
	bytes_put_number(&encoder->body, key.tid);
	bytes_put_number(&encoder->body, key.process_start_ticks);
	put_record(encoder, TAG_LANE, out);
	return lane;
}

static uint64_t event_value(struct encoder *encoder, const struct field *field,
			    const struct stored_event *stored, struct bytes *out)
{
	switch (field->type) {
	case FIELD_STACK:
		return stack_id(encoder, field_in(field, stored), out);
	case FIELD_TIME:
		return zigzag(stored->event.time_ns - field_number(field, stored));
	default:
		return plain_value(encoder, field, stored, out);
	}
}

void encoder_put(struct encoder *encoder, const struct stored_event *stored, struct bytes *out)
{
	struct layout layout = event_layout(stored->event.kind);
	struct encoder_lane *lane = lane_of(encoder, &stored->event, layout.cnt, out);
	uint64_t values[LAYOUT_FIELDS_MAX];

	for (size_t i = 0; i < layout.cnt; i++)
		values[i] = event_value(encoder, &layout.fields[i], stored, out);
	bytes_put_number(&encoder->body, zigzag(stored->event.time_ns - encoder->time_ns));
	put_changes(&encoder->body, layout, stored, lane->values, values);
	put_record(encoder, TAG_FIRST_EVENT + lane->id, out);
	memcpy(lane->values, values, layout.cnt * sizeof(values[0]));
	encoder->time_ns = stored->event.time_ns;
}
