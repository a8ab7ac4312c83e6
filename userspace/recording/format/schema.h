/*
 * Which fields of an event or a frame are stored, and how. All that encodes, decodes, copies or
 * compares them goes by these tables; docs/internals/recording-format.md has the format.
 */
#pragma once

#include <string.h>

#include "core/event.h"

/* An event, with what a recording knows of it besides. */
struct stored_event {
	struct event event;
	uint64_t stall_id; /* of an EVENT_STALL, in the whole recording */
	uint64_t merged_cnt; /* in a summary, the events that it stands for; 0: only itself */
	bool repeated; /* from an earlier shard, so that this one can be read alone */
};

struct stored_sink {
	void (*accept)(void *context, const struct stored_event *stored);
	void *context;
};

static inline void stored_send(const struct stored_sink *sink, const struct stored_event *stored)
{
	sink->accept(sink->context, stored);
}

enum field_type {
	FIELD_NUMBER,
	FIELD_RUNNING, /* a number that stays close to its last value */
	FIELD_TIME, /* on the common clock */
	FIELD_CHOICE, /* an enum or a bool */
	FIELD_TEXT,
	FIELD_TEXT_OR_NULL,
	FIELD_STACK,
	FIELD_HISTOGRAM,
};

struct field {
	enum field_type type;
	uint16_t offset, sz;
	uint32_t last_choice;
};

#define LAYOUT_FIELDS_MAX 64

struct layout {
	const struct field *fields;
	size_t cnt;
};

/* Within a struct stored_event. It has no fields if this version does not know the kind. */
struct layout event_layout(enum event_kind kind);
/* Within a struct frame. */
struct layout frame_layout(void);

/* What each record of a stream starts with. */
enum record_tag {
	TAG_TEXT,
	TAG_FRAME,
	TAG_STACK,
	TAG_LANE,
	TAG_FIRST_EVENT = 16, /* and upwards: an event of each lane */
};

/* Longer texts and stacks are cut. */
#define STORED_TEXT_MAX_SZ 4096
#define STORED_STACK_MAX 1024
/* What a stream's definitions may weigh: each its own bytes in memory, and this much more. */
#define DEFINITIONS_MAX_SZ (32 * MIB)
#define DEFINITION_OVERHEAD_SZ 64
#define LANE_WEIGHT_SZ (LAYOUT_FIELDS_MAX * sizeof(uint64_t))
/* A century. With no time later than this, sums of a few cannot overflow. */
#define STORED_TIME_MAX_NS (UINT64_C(1) << 62)

static inline const void *field_in(const struct field *field, const void *object)
{
	return (const uint8_t *)object + field->offset;
}

static inline uint64_t field_number(const struct field *field, const void *object)
{
	uint64_t number = 0;

	memcpy(&number, field_in(field, object), field->sz);
	return number;
}

/* One allocation, which owns all that the event points to but its frames. free() frees it. */
struct stored_event *stored_event_copy(const struct stored_event *stored);
/* The same into `room`. Returns the size that it needs; if that is more, the copy is not whole. */
size_t stored_event_copy_to(const struct stored_event *stored, void *room, size_t room_sz);
/* Of all but its time. Events that differ have different ones, as far as chance goes. */
uint64_t stored_event_fingerprint(const struct stored_event *stored);
