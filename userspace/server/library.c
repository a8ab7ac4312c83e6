#include "userspace/server/library.h"

#include "core/hash.h"
#include "core/text.h"
#include "userspace/server/monitor.h"

#define RECORDINGS_MAX 10000
/* After this, a request gets what is known so far. */
#define SCAN_PATIENCE_NS (400 * NS_PER_MS)
#define SEARCH_PATIENCE_NS (10 * NS_PER_S)
/* However often it is asked, it rests this many times as long as it looked. */
#define REST_FACTOR 4

struct shelved {
	UT_hash_handle hh;
	struct library_entry entry;
	uint64_t scan; /* the last that saw it */
};

struct library {
	int root_fd;
	pthread_t scanner;
	struct monitor monitor;
	struct shelved *shelf; /* by name. Only the scanner changes it */
	uint64_t scan_cnt; /* that have ended */
	uint64_t rested_ns;
	bool scanning, cut, stopping;
	bool overflowed; /* in this scan */
};

static bool shelve(void *context, const struct found_folder *found)
{
	struct library *library = context;
	struct library_entry entry = { .sz = found->sz, .signature = found->signature };
	struct shelved *shelved;

	memcpy(entry.path, found->path, strlen(found->path));
	text_copy_valid(entry.name, sizeof(entry.name), found->path);
	HASH_FIND_STR(library->shelf, entry.name, shelved);
	if (!shelved && HASH_COUNT(library->shelf) >= RECORDINGS_MAX) {
		library->overflowed = true;
		return true;
	}
	if (shelved && shelved->entry.signature.all == entry.signature.all) {
		entry = shelved->entry;
	} else {
		bool goes_on = shelved && !shelved->entry.label.ended &&
			       folder_only_grew(found, &shelved->entry.signature);

		entry.revision = goes_on ? shelved->entry.revision : entry.signature.all;
		recording_label_read(found->fd, &found->sequences, &entry.label);
	}

	monitor_enter(&library->monitor);
	if (shelved) {
		shelved->entry = entry;
	} else {
		shelved = must_copy(&(struct shelved){ .entry = entry }, sizeof(*shelved));
		HASH_ADD_STR(library->shelf, entry.name, shelved);
	}
	shelved->scan = library->scan_cnt;

	bool go_on = !library->stopping;

	monitor_leave(&library->monitor);
	return go_on;
}

static void forget_unseen(struct library *library)
{
	struct shelved *shelved, *next;

	HASH_ITER(hh, library->shelf, shelved, next) {
		if (shelved->scan == library->scan_cnt)
			continue;
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
		HASH_DEL(library->shelf, shelved);
		free(shelved);
	}
}

static void *scan_when_asked(void *argument)
{
	struct library *library = argument;

	monitor_enter(&library->monitor);
	while (!library->stopping) {
		if (!library->scanning) {
			monitor_wait(&library->monitor);
			continue;
		}
		monitor_leave(&library->monitor);
		library->overflowed = false;

		uint64_t start_ns = clock_now_ns();
		bool whole =
			folder_walk(library->root_fd, &(struct folder_visitor){ shelve, library });
		uint64_t end_ns = clock_now_ns();

		monitor_enter(&library->monitor);
		forget_unseen(library);
		library->cut = !whole || library->overflowed;
		library->rested_ns = end_ns + REST_FACTOR * (end_ns - start_ns);
		library->scan_cnt++;
		library->scanning = false;
		monitor_notify(&library->monitor);
	}
	monitor_leave(&library->monitor);
	return NULL;
}

struct library *library_new(int root_fd)
{
	struct library *library = must_calloc(1, sizeof(*library));

	library->root_fd = root_fd;
	library->monitor = MONITOR_INITIALIZER;
	library->scanning = true;
	library->scanner = must_start_thread(scan_when_asked, library);
	return library;
}

void library_free(struct library *library)
{
	if (!library)
		return;
	monitor_enter(&library->monitor);
	library->stopping = true;
	monitor_notify(&library->monitor);
	monitor_leave(&library->monitor);
	pthread_join(library->scanner, NULL);
	hash_free_all(library->shelf, free);
	free(library);
}

/* Within the monitor. */
static void refresh(struct library *library, uint64_t patience_ns)
{
	uint64_t now_ns = clock_now_ns(), scan_cnt = library->scan_cnt;

	library->scanning |= now_ns >= library->rested_ns;
	monitor_notify(&library->monitor);
	while (library->scanning && library->scan_cnt == scan_cnt &&
	       monitor_wait_until(&library->monitor, now_ns + patience_ns))
		;
}

static int latest_first(const void *left, const void *right)
{
	const struct library_entry *a = left, *b = right;

	return COMPARE(b->label.start_wall_ns, a->label.start_wall_ns) ?: strcmp(a->name, b->name);
}

struct library_listing library_list(struct library *library)
{
	monitor_enter(&library->monitor);
	refresh(library, SCAN_PATIENCE_NS);

	struct library_listing listing = { .partial = !library->scan_cnt, .cut = library->cut };

	for (const struct shelved *shelved = library->shelf; shelved; shelved = shelved->hh.next)
		*array_push(&listing.entries) = shelved->entry;
	monitor_leave(&library->monitor);
	array_sort(&listing.entries, latest_first);
	return listing;
}

bool library_find(struct library *library, const char *name, struct library_entry *out)
{
	struct shelved *shelved;

	monitor_enter(&library->monitor);
	HASH_FIND_STR(library->shelf, name, shelved);
	if (!shelved) {
		refresh(library, SEARCH_PATIENCE_NS);
		HASH_FIND_STR(library->shelf, name, shelved);
	}
	if (shelved)
		*out = shelved->entry;
	monitor_leave(&library->monitor);
	return shelved != NULL;
}
