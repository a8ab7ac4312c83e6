#include "core/catalog.h"

#include "core/fingerprint.h"
#include "core/hash.h"
#include "core/mask/mask.h"
#include "core/text.h"

#define STRING_MAX_SZ 1024
#define COMMON_SZ (20 * MIB)
#define RUNTIME_RESERVE_SZ (4 * MIB)
#define STALL_RESERVE_SZ (8 * MIB)
#define CANDIDATE_CNT 1024
/* A function gets into the reserve once it has been on a stack for this part of the threshold. */
#define HOT_DIVISOR 10

struct string_entry {
	UT_hash_handle hh;
	char text[];
};

struct frame_entry {
	UT_hash_handle hh;
	struct frame frame;
};

/* Of the refused functions that share a slot, the one that leads a running majority vote. */
struct refused_function {
	uint64_t fingerprint, lead_ns;
};

struct catalog {
	struct string_entry *strings;
	struct frame_entry *frames;
	size_t common_left_sz, runtime_left_sz, stall_left_sz;
	uint64_t refused_cnt;

	uint64_t threshold_ns, claimed_ns;
	struct refused_function candidates[CANDIDATE_CNT];
};

const struct frame *frame_unnamed(enum frame_kind kind)
{
	static const struct frame unnamed[] = {
		{ .kind = FRAME_JS, .name = "(unnamed)" },
		{ .kind = FRAME_NATIVE, .name = "(unnamed)" },
		{ .kind = FRAME_KERNEL, .name = "(unnamed)" },
	};

	return &unnamed[kind];
}

const struct frame *frame_gap(void)
{
	static const struct frame gap = { .kind = FRAME_NATIVE,
					  .origin = ORIGIN_GAP,
					  .name = "(frames left out)" };

	return &gap;
}

struct catalog *catalog_new(void)
{
	struct catalog *catalog = must_calloc(1, sizeof(*catalog));

	catalog->common_left_sz = COMMON_SZ + RUNTIME_RESERVE_SZ + STALL_RESERVE_SZ;
	return catalog;
}

struct catalog *catalog_new_with_reserves(uint64_t threshold_ns)
{
	struct catalog *catalog = catalog_new();

	catalog->common_left_sz = COMMON_SZ;
	catalog->runtime_left_sz = RUNTIME_RESERVE_SZ;
	catalog->stall_left_sz = STALL_RESERVE_SZ;
	catalog->threshold_ns = threshold_ns;
	return catalog;
}

void catalog_free(struct catalog *catalog)
{
	if (!catalog)
		return;
	hash_free_all(catalog->frames, free);
	hash_free_all(catalog->strings, free);
	free(catalog);
}

static void *allocate(size_t *left_sz, size_t sz)
{
	if (sz > *left_sz)
		return NULL;
	*left_sz -= sz;
	return must_calloc(1, sz);
}

static bool intern(struct catalog *catalog, size_t *left_sz, const char *text, const char **out)
{
	struct string_entry *entry;
	char valid[STRING_MAX_SZ];

	if (!text)
		return true;

	size_t sz = strnlen(text, sizeof(valid));

	/* Most have been seen before, and what is in the table needs no check. */
	HASH_FIND(hh, catalog->strings, text, sz, entry);
	if (!entry) {
		text_copy_valid(valid, sizeof(valid), text);
		sz = strlen(valid);
		HASH_FIND(hh, catalog->strings, valid, sz, entry);
	}
	if (!entry) {
		entry = allocate(left_sz, sizeof(*entry) + sz + 1);
		if (!entry)
			return false;
		memcpy(entry->text, valid, sz + 1);
		HASH_ADD_KEYPTR(hh, catalog->strings, entry->text, sz, entry);
	}
	*out = entry->text;
	return true;
}

/* These are told by their address, also when they come back from a recording. */
static const struct frame *placeholder_like(const struct frame *draft)
{
	const struct frame *placeholder =
		draft->origin == ORIGIN_GAP ? frame_gap() : frame_unnamed(draft->kind);

	if (draft->origin != placeholder->origin || draft->url || draft->package ||
	    !text_equals(draft->name, placeholder->name))
		return NULL;
	return placeholder;
}

/* NULL if it is new, and takes more than is left. */
static const struct frame *intern_frame(struct catalog *catalog, size_t *left_sz,
					const struct frame *draft)
{
	struct frame_entry *entry;
	struct frame key;

	/* The padding is a part of the key. */
	memset(&key, 0, sizeof(key));
	key.kind = draft->kind;
	key.origin = draft->origin;
	key.at = draft->at;
	key.defined_at = draft->defined_at;
	key.generated_at = draft->generated_at;
	key.is_constructor = draft->is_constructor;
	key.began_work = draft->began_work;
	if (!intern(catalog, left_sz, draft->name, &key.name) ||
	    !intern(catalog, left_sz, draft->url, &key.url) ||
	    !intern(catalog, left_sz, draft->package, &key.package) ||
	    !intern(catalog, left_sz, draft->source_text, &key.source_text) ||
	    !intern(catalog, left_sz, draft->generated_url, &key.generated_url))
		return NULL;
	HASH_FIND(hh, catalog->frames, &key, sizeof(key), entry);
	if (!entry) {
		entry = allocate(left_sz, sizeof(*entry));
		if (!entry)
			return NULL;
		memcpy(&entry->frame, &key, sizeof(key));
		HASH_ADD(hh, catalog->frames, frame, sizeof(key), entry);
	}
	return &entry->frame;
}

/* Unlike an application's frames and patterns, these are no more than the binaries hold. */
static bool is_of_runtime(const struct frame *draft)
{
	return draft->kind == FRAME_JS
		       ? draft->origin == ORIGIN_RUNTIME || draft->origin == ORIGIN_BUILTIN
		       : !draft->source_text;
}

/* Counts the claim. A stall may pass through any number of functions, but few can hold it up. */
static bool grows_hot(struct catalog *catalog, const struct frame *draft)
{
	const char *place = draft->url ?: draft->source_text ?: "";
	uint64_t hash = fingerprint_bytes(draft->defined_at.line, draft->name, strlen(draft->name));

	hash = fingerprint_bytes(hash + draft->defined_at.column, place, strlen(place));

	struct refused_function *candidate = &catalog->candidates[(hash >> 32) % CANDIDATE_CNT];
	uint64_t hot_ns = catalog->threshold_ns / HOT_DIVISOR;
	uint64_t ns = MIN(catalog->claimed_ns, hot_ns);

	if (candidate->fingerprint == hash)
		candidate->lead_ns = MIN(candidate->lead_ns + ns, hot_ns);
	else if (candidate->lead_ns > ns)
		candidate->lead_ns -= ns;
	else
		*candidate = (struct refused_function){ hash, ns };
	return candidate->fingerprint == hash && candidate->lead_ns == hot_ns;
}

/* A regular expression is a cause even without its pattern. */
static const struct frame *refuse(struct catalog *catalog, struct frame *draft)
{
	const struct frame *bare = NULL;

	catalog->refused_cnt++;
	draft->source_text = NULL;
	if (draft->origin == ORIGIN_REGEX)
		bare = intern_frame(catalog, &catalog->runtime_left_sz, draft);
	return bare ?: frame_unnamed(draft->kind);
}

const struct frame *catalog_frame(struct catalog *catalog, const struct frame *draft)
{
	const struct frame *frame = placeholder_like(draft);
	struct frame masked = *draft;
	struct mask_room room;

	if (frame)
		return frame;
	/* All that the table holds has been masked, so a frame that is found needs no more. */
	frame = intern_frame(catalog, &(size_t){ 0 }, draft);
	if (frame)
		return frame;
	mask_frame(&masked, &room);
	frame = intern_frame(catalog, &catalog->common_left_sz, &masked);
	if (!frame && is_of_runtime(&masked))
		frame = intern_frame(catalog, &catalog->runtime_left_sz, &masked);
	if (!frame && catalog->claimed_ns && grows_hot(catalog, &masked))
		frame = intern_frame(catalog, &catalog->stall_left_sz, &masked);
	return frame ?: refuse(catalog, &masked);
}

uint64_t catalog_refused_cnt(const struct catalog *catalog)
{
	return catalog->refused_cnt;
}

/*
 * A stall's first samples come before it is known to be one, so young turns may claim too. They
 * get less as the reserve shrinks, and its last half is for stalls alone.
 */
bool catalog_claim(struct catalog *catalog, struct name_claim claim)
{
	uint64_t age_ns = catalog->threshold_ns;

	if (claim.is_of_io)
		claim.turn_age_ns = age_ns / 2;
	if (catalog->stall_left_sz > STALL_RESERVE_SZ / 4 * 3)
		age_ns /= HOT_DIVISOR;
	else if (catalog->stall_left_sz > STALL_RESERVE_SZ / 2)
		age_ns /= 2;
	catalog->claimed_ns = claim.turn_age_ns >= age_ns ? claim.ns : 0;
	return catalog_is_claimed(catalog);
}

bool catalog_is_claimed(const struct catalog *catalog)
{
	return catalog->claimed_ns;
}
