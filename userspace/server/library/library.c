#include "userspace/server/library/library.h"

#include "core/hash.h"
#include "core/text.h"
#include "userspace/server/monitor.h"

#define RECORDINGS_MAX 10000
/* After this, a request gets what is known so far. */
#define LIST_WAIT_MAX_NS (400 * NS_PER_MS)
#define FIND_WAIT_MAX_NS (10 * NS_PER_S)
/* After a scan, the scanner pauses for this many times as long as the scan took. */
#define PAUSE_FACTOR 4

struct known_recording {
	UT_hash_handle hh;
	struct library_entry entry;
	uint64_t scan; /* the last that saw it */
};

struct library {
	int root_fd;
	pthread_t scanner;
	struct monitor monitor;
	struct known_recording *table; /* by name. Only the scanner changes it */
	uint64_t scan_cnt; /* that have ended */
	uint64_t next_scan_ns;
	bool scanning, cut, stopping;
	bool overflowed; /* in this scan */
};

static bool add_or_update(void *context, const struct found_folder *found)
{
	struct library *library = context;
	struct library_entry entry = { .sz = found->sz, .signature = found->signature };
	struct known_recording *known;

	memcpy(entry.path, found->path, strlen(found->path));
	text_copy_valid(entry.name, sizeof(entry.name), found->path);
	HASH_FIND_STR(library->table, entry.name, known);
	if (!known && HASH_COUNT(library->table) >= RECORDINGS_MAX) {
		library->overflowed = true;
		return true;
	}
	if (known && known->entry.signature.all == entry.signature.all) {
		entry = known->entry;
	} else {
		bool goes_on = known && !known->entry.label.ended &&
			       folder_only_grew(found, &known->entry.signature);

		entry.revision = goes_on ? known->entry.revision : entry.signature.all;
		recording_label_read(found->fd, &found->sequences, &entry.label);
	}

	monitor_enter(&library->monitor);
	if (known) {
		known->entry = entry;
	} else {
		known = must_copy(&(struct known_recording){ .entry = entry }, sizeof(*known));
		HASH_ADD_STR(library->table, entry.name, known);
	}
	known->scan = library->scan_cnt;

	bool go_on = !library->stopping;

	monitor_leave(&library->monitor);
	return go_on;
}

static void forget_unseen(struct library *library)
{
	struct known_recording *known, *next;

	HASH_ITER(hh, library->table, known, next) {
		if (known->scan == library->scan_cnt)
			continue;
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
		HASH_DEL(library->table, known);
		free(known);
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
		bool whole = folder_walk(library->root_fd,
					 &(struct folder_visitor){ add_or_update, library });
		uint64_t end_ns = clock_now_ns();

		monitor_enter(&library->monitor);
		forget_unseen(library);
		library->cut = !whole || library->overflowed;
		library->next_scan_ns = end_ns + PAUSE_FACTOR * (end_ns - start_ns);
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
	hash_free_all(library->table, free);
	free(library);
}

/* Starts a scan if one is due, and waits for it. The caller holds the lock. */
static void refresh(struct library *library, uint64_t wait_max_ns)
{
	uint64_t now_ns = clock_now_ns(), scan_cnt = library->scan_cnt;

	library->scanning |= now_ns >= library->next_scan_ns;
	monitor_notify(&library->monitor);
	while (library->scanning && library->scan_cnt == scan_cnt &&
	       monitor_wait_until(&library->monitor, now_ns + wait_max_ns))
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
	refresh(library, LIST_WAIT_MAX_NS);

	struct library_listing listing = { .partial = !library->scan_cnt, .cut = library->cut };

	for (const struct known_recording *known = library->table; known; known = known->hh.next)
		*array_push(&listing.entries) = known->entry;
	monitor_leave(&library->monitor);
	array_sort(&listing.entries, latest_first);
	return listing;
}

bool library_find(struct library *library, const char *name, struct library_entry *out)
{
	struct known_recording *known;

	monitor_enter(&library->monitor);
	HASH_FIND_STR(library->table, name, known);
	if (!known) {
		refresh(library, FIND_WAIT_MAX_NS);
		HASH_FIND_STR(library->table, name, known);
	}
	if (known)
		*out = known->entry;
	monitor_leave(&library->monitor);
	return known != NULL;
}
