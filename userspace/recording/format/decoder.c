/* Turns the bytes that encoder.c wrote back into events. They may be damaged or hostile. */
#include <unistr.h>

#include "core/text.h"
#include "userspace/recording/format/codec.h"

struct decoder_lane {
	enum event_kind kind;
	pid_t pid, tid;
	uint64_t process_start_ticks;
	struct layout layout;
	uint64_t values[];
};

struct decoder {
	struct catalog *catalog;
	ARRAY_OF(char *) texts; /* these three by id, less one */
	ARRAY_OF(const struct frame *) frames;
	ARRAY_OF(struct stack) stacks;
	ARRAY_OF(struct decoder_lane *) lanes;
	size_t definitions_sz;
	uint64_t time_ns, skim_until_ns, unknown_cnt;
	enum event_kind only_kind; /* EVENT_RUN: all */
	struct stored_event current;
	struct histogram histogram; /* no event has more than one */
	bool has_histogram; /* else it is empty */
};

struct decoder *decoder_new(uint64_t start_ns, struct catalog *catalog)
{
	struct decoder *decoder = must_calloc(1, sizeof(*decoder));

	decoder->catalog = catalog;
	decoder->time_ns = start_ns;
	return decoder;
}

void decoder_free(struct decoder *decoder)
{
	if (!decoder)
		return;
	array_for_each(text, &decoder->texts)
		free(*text);
	array_for_each(stack, &decoder->stacks)
		free((void *)stack->frames);
	array_for_each(lane, &decoder->lanes)
		free(*lane);
	array_free(&decoder->texts);
	array_free(&decoder->frames);
	array_free(&decoder->stacks);
	array_free(&decoder->lanes);
	free(decoder);
}

void decoder_skim(struct decoder *decoder, uint64_t until_ns)
{
	decoder->skim_until_ns = until_ns;
}

void decoder_keep_only(struct decoder *decoder, enum event_kind kind)
{
	decoder->only_kind = kind;
}

uint64_t decoder_unknown_cnt(const struct decoder *decoder)
{
	return decoder->unknown_cnt;
}

static void take_histogram(struct cursor *body, struct histogram *out)
{
	uint64_t bucket = 0;

	for (uint64_t left = cursor_number(body); left && !body->failed; left--) {
		bucket += cursor_number(body);
		body->failed |= bucket >= HISTOGRAM_BUCKET_CNT;
		if (!body->failed)
			out->counts[bucket] = cursor_number(body);
	}
}

/* Fields that a later version added come last, and are left unread. */
static void take_changes(struct decoder *decoder, struct cursor *body, struct layout layout,
			 uint64_t *values)
{
	if (decoder->has_histogram)
		decoder->histogram = (struct histogram){ 0 };
	decoder->has_histogram = false;
	for (uint64_t mask = cursor_number(body); mask; mask &= mask - 1) {
		size_t i = (size_t)__builtin_ctzll(mask);

		if (i >= layout.cnt)
			break;

		enum field_type type = layout.fields[i].type;

		decoder->has_histogram |= type == FIELD_HISTOGRAM;
		if (type == FIELD_HISTOGRAM)
			take_histogram(body, &decoder->histogram);
		else if (type == FIELD_RUNNING)
			values[i] += unzigzag(cursor_number(body));
		else
			values[i] = cursor_number(body);
	}
}

static const char *text_of(const struct decoder *decoder, uint64_t id, const char *none,
			   struct cursor *body)
{
	body->failed |= id > decoder->texts.cnt;
	return id && !body->failed ? decoder->texts.items[id - 1] : none;
}

static struct stack stack_of(const struct decoder *decoder, uint64_t id, struct cursor *body)
{
	if (!decoder->catalog)
		return (struct stack){ 0 };
	body->failed |= id > decoder->stacks.cnt;
	return id && !body->failed ? decoder->stacks.items[id - 1] : (struct stack){ 0 };
}

static void set_number(void *place, size_t sz, uint64_t number)
{
	/* With a size that the compiler knows, this is a store and no call. */
	if (sz == sizeof(uint64_t))
		memcpy(place, &number, sizeof(uint64_t));
	else if (sz == sizeof(uint32_t))
		memcpy(place, &number, sizeof(uint32_t));
	else
		memcpy(place, &number, sz);
}

/* Returns false if a value is one that this version does not know. */
static bool fill(struct decoder *decoder, struct cursor *body, struct layout layout,
		 const uint64_t *values, void *object)
{
	for (size_t i = 0; i < layout.cnt; i++) {
		const struct field *field = &layout.fields[i];
		void *place = (uint8_t *)object + field->offset;
		uint64_t value = values[i];

		switch (field->type) {
		case FIELD_TEXT:
		case FIELD_TEXT_OR_NULL:
			*(const char **)place = text_of(
				decoder, value, field->type == FIELD_TEXT ? "" : NULL, body);
			break;
		case FIELD_STACK:
			*(struct stack *)place = stack_of(decoder, value, body);
			break;
		case FIELD_HISTOGRAM:
			*(const struct histogram **)place = &decoder->histogram;
			break;
		case FIELD_TIME:
			value = decoder->time_ns - unzigzag(value);
			body->failed |= value > STORED_TIME_MAX_NS;
			set_number(place, field->sz, value);
			break;
		default:
			if (field->type == FIELD_CHOICE && value > field->last_choice)
				return false;
			set_number(place, field->sz, value);
		}
	}
	return true;
}

/* Each of these returns what the definition weighs. */
static size_t define_text(struct decoder *decoder, struct cursor *body)
{
	size_t sz = (size_t)(body->end - body->at);
	char raw[STORED_TEXT_MAX_SZ], valid[STORED_TEXT_MAX_SZ];
	const char *text = raw;

	body->failed |= sz >= sizeof(raw);
	if (body->failed)
		return 0;
	memcpy(raw, body->at, sz);
	raw[sz] = '\0';
	if (u8_check(body->at, sz)) {
		text_copy_valid(valid, sizeof(valid), raw);
		text = valid;
	}
	*array_push(&decoder->texts) = must_strdup(text);
	return strlen(text);
}

static size_t define_frame(struct decoder *decoder, struct cursor *body)
{
	uint64_t values[LAYOUT_FIELDS_MAX] = { 0 };
	struct layout layout = frame_layout();
	struct frame draft = { 0 };

	take_changes(decoder, body, layout, values);
	*array_push(&decoder->frames) = fill(decoder, body, layout, values, &draft)
						? catalog_frame(decoder->catalog, &draft)
						: frame_unnamed(draft.kind);
	return 0;
}

static size_t define_stack(struct decoder *decoder, struct cursor *body)
{
	const struct frame *frames[STORED_STACK_MAX];
	size_t cnt = 0;

	while (body->at < body->end) {
		uint64_t index = cursor_number(body) - 1;

		body->failed |= index >= decoder->frames.cnt || cnt == STORED_STACK_MAX;
		if (body->failed)
			return 0;
		frames[cnt++] = decoder->frames.items[index];
	}
	*array_push(&decoder->stacks) =
		(struct stack){ must_copy(frames, cnt * sizeof(void *)), cnt };
	return cnt * sizeof(void *);
}

static size_t define_lane(struct decoder *decoder, struct cursor *body)
{
	uint64_t number = cursor_number(body);
	enum event_kind kind = MIN(number, INT32_MAX);
	struct layout layout = event_layout(kind);
	struct decoder_lane *lane =
		must_calloc(1, sizeof(*lane) + layout.cnt * sizeof(lane->values[0]));

	lane->kind = kind;
	lane->layout = layout;
	lane->pid = (pid_t)cursor_number(body);
	lane->tid = (pid_t)cursor_number(body);
	lane->process_start_ticks = cursor_number(body);
	*array_push(&decoder->lanes) = lane;
	return LANE_WEIGHT_SZ;
}

static void define(struct decoder *decoder, uint64_t tag, struct cursor *body)
{
	size_t sz;

	if (tag == TAG_TEXT)
		sz = define_text(decoder, body);
	else if (tag == TAG_LANE)
		sz = define_lane(decoder, body);
	else if (tag == TAG_FRAME && decoder->catalog)
		sz = define_frame(decoder, body);
	else if (tag == TAG_STACK && decoder->catalog)
		sz = define_stack(decoder, body);
	else
		return;
	decoder->definitions_sz += sz + DEFINITION_OVERHEAD_SZ;
	body->failed |= decoder->definitions_sz > DEFINITIONS_MAX_SZ;
}

static bool is_measurement(enum event_kind kind)
{
	return kind == EVENT_SAMPLE || kind == EVENT_WAIT || kind == EVENT_GC ||
	       kind == EVENT_INTERVAL || kind == EVENT_HEAP || kind == EVENT_COUNTER ||
	       kind == EVENT_REQUEST || kind == EVENT_REQUEST_PART || kind == EVENT_SPAN ||
	       kind == EVENT_REQUEST_CALLS;
}

/* Returns whether it is one that is wanted, and that this version knows. */
static bool take_event(struct decoder *decoder, uint64_t lane_id, struct cursor *body)
{
	decoder->time_ns += unzigzag(cursor_number(body));
	body->failed |= lane_id >= decoder->lanes.cnt || decoder->time_ns > STORED_TIME_MAX_NS;
	if (body->failed)
		return false;

	struct decoder_lane *lane = decoder->lanes.items[lane_id];
	struct event *event = &decoder->current.event;

	if (decoder->only_kind && lane->kind != decoder->only_kind)
		return false;
	take_changes(decoder, body, lane->layout, lane->values);
	if (decoder->time_ns < decoder->skim_until_ns && is_measurement(lane->kind))
		return false;
	memset(&decoder->current, 0, sizeof(decoder->current));
	event->kind = lane->kind;
	event->time_ns = decoder->time_ns;
	event->pid = lane->pid;
	event->tid = lane->tid;
	event->process_start_ticks = lane->process_start_ticks;
	if (lane->layout.cnt && fill(decoder, body, lane->layout, lane->values, &decoder->current))
		return true;
	decoder->unknown_cnt++;
	return false;
}

const struct stored_event *decoder_next(struct decoder *decoder, struct cursor *records)
{
	while (records->at < records->end && !records->failed) {
		uint64_t tag = cursor_number(records);
		struct cursor body = cursor_take(records, cursor_number(records));
		bool is_event = false;

		if (tag < TAG_FIRST_EVENT)
			define(decoder, tag, &body);
		else
			is_event = take_event(decoder, tag - TAG_FIRST_EVENT, &body);
		records->failed |= body.failed;
		if (is_event && !records->failed)
			return &decoder->current;
	}
	return NULL;
}
