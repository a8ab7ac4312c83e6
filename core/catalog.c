#include "core/catalog.h"

#include "core/hash.h"
#include "core/text.h"

#define STRING_MAX_SZ 1024

struct string_entry {
	UT_hash_handle hh;
	char text[];
};

struct frame_entry {
	UT_hash_handle hh;
	struct frame frame;
};

struct catalog {
	struct string_entry *strings;
	struct frame_entry *frames;
	size_t used_sz;
	bool refused;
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
	return must_calloc(1, sizeof(struct catalog));
}

void catalog_free(struct catalog *catalog)
{
	if (!catalog)
		return;
	hash_free_all(catalog->frames, free);
	hash_free_all(catalog->strings, free);
	free(catalog);
}

static void *allocate(struct catalog *catalog, size_t sz)
{
	if (catalog->used_sz + sz > CATALOG_BUDGET_SZ) {
		catalog->refused = true;
		return NULL;
	}
	catalog->used_sz += sz;
	return must_calloc(1, sz);
}

static bool intern(struct catalog *catalog, const char *text, const char **out)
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
		entry = allocate(catalog, sizeof(*entry) + sz + 1);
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

const struct frame *catalog_frame(struct catalog *catalog, const struct frame *draft)
{
	struct frame_entry *entry;
	const struct frame *placeholder = placeholder_like(draft);
	struct frame key;

	if (placeholder)
		return placeholder;
	/* The padding is a part of the key. */
	memset(&key, 0, sizeof(key));
	key.kind = draft->kind;
	key.origin = draft->origin;
	key.at = draft->at;
	key.defined_at = draft->defined_at;
	key.generated_at = draft->generated_at;
	key.is_constructor = draft->is_constructor;
	if (!intern(catalog, draft->name, &key.name) || !intern(catalog, draft->url, &key.url) ||
	    !intern(catalog, draft->package, &key.package) ||
	    !intern(catalog, draft->source_text, &key.source_text) ||
	    !intern(catalog, draft->generated_url, &key.generated_url))
		return frame_unnamed(draft->kind);
	HASH_FIND(hh, catalog->frames, &key, sizeof(key), entry);
	if (!entry) {
		entry = allocate(catalog, sizeof(*entry));
		if (!entry)
			return frame_unnamed(draft->kind);
		memcpy(&entry->frame, &key, sizeof(key));
		HASH_ADD(hh, catalog->frames, frame, sizeof(key), entry);
	}
	return &entry->frame;
}

bool catalog_is_full(const struct catalog *catalog)
{
	return catalog->refused;
}
