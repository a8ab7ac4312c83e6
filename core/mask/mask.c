#include "core/mask/mask.h"

#include <ctype.h>
#include <nettle/sha2.h>
#include <stdio.h>

#include "core/fingerprint.h"
#include "core/mask/rules.h"
#include "core/route.h"
#include "core/text.h"

#define MARK "***"
#define DIGEST_PREFIX "masked-"
#define DIGEST_SZ 6
/* A mark may complete another rule's pattern. What still changes after these is hidden whole. */
#define PASSES_MAX 4
#define HARMLESS_CNT 64
#define HARMLESS_TEXT_SZ 60

static void (*const rules[])(struct mask_slice) = {
	[MASK_DATA] = hide_in_data,	[MASK_ROUTE] = hide_in_data,
	[MASK_NAME] = hide_in_name,	[MASK_COMMAND] = hide_in_command,
	[MASK_SOURCE] = hide_in_source, [MASK_REGEX] = hide_in_regex,
	[MASK_ID] = hide_in_id,
};

static bool is_off;

void mask_turn_off(void)
{
	is_off = true;
}

bool mask_is_off(void)
{
	return is_off;
}

/* Ids are compared without regard to case. */
static void write_digest(const char *id, char *out)
{
	struct sha256_ctx hash;
	uint8_t digest[SHA256_DIGEST_SIZE];

	sha256_init(&hash);
	for (; *id; id++)
		sha256_update(&hash, 1, &(uint8_t){ (uint8_t)tolower((unsigned char)*id) });
	sha256_digest(&hash, sizeof(digest), digest);
	out = stpcpy(out, DIGEST_PREFIX);
	for (size_t i = 0; i < DIGEST_SZ; i++)
		out += sprintf(out, "%02x", digest[i]);
}

bool mask_is_digest(const char *id)
{
	return strncasecmp(id, DIGEST_PREFIX, strlen(DIGEST_PREFIX)) == 0;
}

/* Returns whether the text changes; only then is `out` sure to be written. */
static bool mask_once(enum mask_kind kind, const char *text, char out[MASK_TEXT_SZ])
{
	uint8_t fates[MASK_TEXT_SZ];
	char whole[MASK_TEXT_SZ * sizeof(MARK)], *end = whole;
	size_t sz = strnlen(text, MASK_TEXT_SZ - 1);

	memset(fates, BYTE_KEPT, sz);
	rules[kind]((struct mask_slice){ text, fates, sz });
	if (!text[sz] && !memchr(fates, BYTE_HIDDEN, sz) && !memchr(fates, BYTE_DROPPED, sz))
		return false;
	if (kind == MASK_ID) {
		write_digest(text, out);
		return true;
	}
	for (size_t i = 0; i < sz; i++) {
		if (fates[i] == BYTE_KEPT)
			*end++ = text[i];
		else if (fates[i] == BYTE_HIDDEN && (!i || fates[i - 1] != BYTE_HIDDEN))
			end = stpcpy(end, kind == MASK_ROUTE ? ROUTE_ID : MARK);
	}
	*end = '\0';
	text_copy_valid(out, MASK_TEXT_SZ, whole);
	return strcmp(out, text) != 0;
}

/* As mask_once(). Sample after sample has the same path and route, so harmless ones are noted. */
static bool mask_unless_known(enum mask_kind kind, const char *text, char out[MASK_TEXT_SZ])
{
	static _Thread_local struct harmless_text {
		enum mask_kind kind;
		char text[HARMLESS_TEXT_SZ];
	} harmless[HARMLESS_CNT];
	size_t sz = strnlen(text, HARMLESS_TEXT_SZ);

	if (sz == HARMLESS_TEXT_SZ)
		return mask_once(kind, text, out);

	struct harmless_text *known = &harmless[fingerprint_bytes(kind, text, sz) % HARMLESS_CNT];

	if (known->kind == kind && !memcmp(known->text, text, sz + 1))
		return false;
	if (mask_once(kind, text, out))
		return true;
	known->kind = kind;
	memcpy(known->text, text, sz + 1);
	return false;
}

const char *mask_text(enum mask_kind kind, const char *text, char room[MASK_TEXT_SZ])
{
	char again[MASK_TEXT_SZ];

	if (!text || is_off || !mask_unless_known(kind, text, room))
		return text;
	for (int pass = 1; pass < PASSES_MAX; pass++) {
		if (!mask_once(kind, room, again))
			return room;
		memcpy(room, again, strlen(again) + 1);
	}
	return memcpy(room, MARK, sizeof(MARK));
}

void mask_copy(enum mask_kind kind, char *out, size_t out_sz, const char *text)
{
	char room[MASK_TEXT_SZ];

	text_copy_valid(out, out_sz, mask_text(kind, text, room));
}

void mask_copy_path(char *out, size_t out_sz, const char *path, const char *route)
{
	char kept[MASK_TEXT_SZ];
	size_t used = 0;

	while (*path == '/' && *route == '/' && used + strlen(path) + sizeof(MARK) < sizeof(kept)) {
		struct mask_slice name = { route + 1, .sz = strcspn(route + 1, "/") };
		size_t sz = 1 + strcspn(path + 1, "/");
		bool is_secret = segment_is_parameter(name.text) && name_is_of_secret(name);

		used += (size_t)sprintf(kept + used, "%.*s", (int)(is_secret ? sizeof(MARK) : sz),
					is_secret ? "/" MARK : path);
		path += sz;
		route = name.text + name.sz;
	}
	snprintf(kept + used, sizeof(kept) - used, "%s", path);
	mask_copy(MASK_DATA, out, out_sz, kept);
}

/* For the functions below, each of which has a `room`. */
#define MASK(index, kind, text) ((text) = mask_text(kind, text, room->texts[index]))

static void mask_activity(struct activity *activity, struct mask_room *room)
{
	MASK(0, MASK_DATA, activity->call.path);
	MASK(1, MASK_REGEX, activity->regex);
	MASK(3, MASK_DATA, activity->work.path);
	MASK(4, MASK_ROUTE, activity->work.route);
	MASK(5, mask_kind_of_unit(activity->work.unit), activity->work.unit_name);
	MASK(6, MASK_NAME, activity->work.unit_field);
}

/* The path of a gRPC call is names that the code declares. */
static enum mask_kind kind_for(const char *method, enum mask_kind usual)
{
	return text_equals(method, GRPC_METHOD) ? mask_kind_of_unit(UNIT_GRPC) : usual;
}

static void mask_request_name(struct request_name *name, struct mask_room *room)
{
	MASK(0, MASK_ID, name->trace_id);
	MASK(1, kind_for(name->method, MASK_DATA), name->path);
	MASK(2, kind_for(name->method, MASK_ROUTE), name->route);
}

/* A database's statement has lost its values already, but the path of an HTTP call has not. */
static void mask_call_name(struct call_name *name, struct mask_room *room)
{
	bool is_of_code = name->is_database || text_equals(name->protocol, "grpc");

	MASK(0, MASK_DATA, name->target);
	MASK(1, is_of_code ? MASK_NAME : MASK_ROUTE, name->statement);
}

void mask_event(struct event *event, struct mask_room *room)
{
	switch (event->kind) {
	case EVENT_PROCESS:
		MASK(0, MASK_COMMAND, event->process.title);
		MASK(1, MASK_NAME, event->process.service);
		break;
	case EVENT_SAMPLE:
		mask_activity(&event->sample.activity, room);
		break;
	case EVENT_WAIT:
		mask_activity(&event->wait.activity, room);
		MASK(2, MASK_NAME, event->wait.held_by);
		break;
	case EVENT_WAKE_DELAY:
		MASK(0, MASK_NAME, event->wake_delay.held_by);
		break;
	case EVENT_CHILD:
		MASK(0, MASK_NAME, event->child.program);
		break;
	case EVENT_WARNING:
		MASK(0, MASK_NAME, event->warning.text);
		break;
	case EVENT_SLOW_IO:
		MASK(0, kind_for(event->slow_io.method, MASK_DATA), event->slow_io.target);
		MASK(1, MASK_DATA, event->slow_io.error);
		break;
	case EVENT_SPAN:
		MASK(0, MASK_DATA, event->span.name);
		break;
	case EVENT_REQUEST_PART:
		MASK(0, MASK_DATA, event->request_part.target);
		break;
	case EVENT_REQUEST:
		mask_request_name(&event->request.name, room);
		MASK(3, MASK_ID, event->request.request_id);
		MASK(4, MASK_ID, event->request.sdk_trace_id);
		break;
	case EVENT_BLAME:
		mask_request_name(&event->blame.name, room);
		break;
	case EVENT_CALLS:
		mask_call_name(&event->calls.name, room);
		break;
	case EVENT_REQUEST_CALLS:
	case EVENT_ROUTE_CALLS:
		mask_call_name(&event->call_use.name, room);
		MASK(2, kind_for(event->call_use.method, MASK_ROUTE), event->call_use.route);
		break;
	case EVENT_IDLE_LINKS:
		mask_call_name(&event->idle_links.last, room);
		break;
	case EVENT_ROUTE:
		MASK(0, kind_for(event->route.method, MASK_ROUTE), event->route.route);
		break;
	case EVENT_POOL:
		MASK(0, MASK_DATA, event->pool.target);
		break;
	case EVENT_SUSPENDED:
		MASK(0, MASK_NAME, event->suspended.awaits);
		MASK(1, MASK_ROUTE, event->suspended.route);
		break;
	default:
		break;
	}
}

void mask_frame(struct frame *frame, struct mask_room *room)
{
	if (frame->kind == FRAME_JS)
		MASK(0, MASK_NAME, frame->name);
	MASK(1, MASK_NAME, frame->url);
	MASK(2, MASK_NAME, frame->generated_url);
	MASK(3, MASK_NAME, frame->package);
	MASK(4, frame->origin == ORIGIN_REGEX ? MASK_REGEX : MASK_SOURCE, frame->source_text);
}
