#include "symbols/v8/pending/lists.h"

#define RING_PLACES_MAX ((size_t)1 << 18)
#define PARTS_MAX 32

struct list_reading {
	struct v8_pending *reader;
	size_t max_cnt;
	struct list_copy *out;
};

static void add_collection(const struct list_reading *reading, uint64_t collection, size_t size)
{
	struct v8_values *values = reading->reader->values;
	struct list_copy *out = reading->out;
	size_t room = MIN(reading->max_cnt - out->cnt, size);
	size_t cnt = room ? v8_array_elements(values, collection, out->items + out->cnt, room) : 0;

	if (room && !cnt) {
		struct v8_map_entry *entries = must_calloc(room, sizeof(*entries));

		cnt = v8_map_entries(values, collection, entries, room);
		for (size_t i = 0; i < cnt; i++)
			out->items[out->cnt + i] = entries[i].key;
		free(entries);
	}
	out->cnt += cnt;
	out->total_cnt += size;
}

/* An array that is used from `first` up to `end`, and wraps around. */
static void add_ring(const struct list_reading *reading, uint64_t ring, const char *array_name,
		     const char *first_name, const char *end_name)
{
	struct v8_pending *reader = reading->reader;
	struct list_copy *out = reading->out;
	uint64_t array = value_at(reader, ring, array_name);
	size_t first = value_number(reader, value_at(reader, ring, first_name));
	size_t end = value_number(reader, value_at(reader, ring, end_name)), capacity;

	if (!v8_collection_size(reader->values, array, &capacity) || first >= capacity ||
	    end >= capacity)
		return;

	size_t cnt = (end + capacity - first) % capacity;

	out->total_cnt += cnt;
	if (!cnt || out->cnt == reading->max_cnt || capacity > RING_PLACES_MAX)
		return;

	uint64_t *places = must_calloc(capacity, sizeof(*places));

	v8_array_elements(reader->values, array, places, capacity);
	for (size_t i = 0; i < cnt && out->cnt < reading->max_cnt; i++)
		out->items[out->cnt++] = places[(first + i) % capacity];
	free(places);
}

static void add_linked(const struct list_reading *reading, uint64_t node, uint64_t length,
		       const char *item_name)
{
	struct v8_pending *reader = reading->reader;
	struct list_copy *out = reading->out;
	size_t cnt = value_number(reader, length);

	out->total_cnt += cnt;
	for (; cnt && out->cnt < reading->max_cnt; cnt--, node = value_at(reader, node, "next"))
		out->items[out->cnt++] = value_at(reader, node, item_name);
}

static void add_list(const struct list_reading *reading, uint64_t list)
{
	struct v8_pending *reader = reading->reader;
	uint64_t found;
	size_t size;

	if (v8_is_smi(list)) {
		reading->out->total_cnt += value_number(reader, list);
	} else if (v8_collection_size(reader->values, list, &size)) {
		add_collection(reading, list, size);
	} else if (value_at(reader, list, "_head") != V8_NO_VALUE) {
		/* Denque, and mysql2's own. */
		add_ring(reading, list, "_list", "_head", "_tail");
	} else if ((found = value_at(reader, list, "_list.length")) != V8_NO_VALUE) {
		/* generic-pool's Deque. */
		add_linked(reading, value_at(reader, list, "_list.head"), found, "data");
	} else if ((found = value_at(reader, list, "count")) != V8_NO_VALUE) {
		/* mongodb's List, whose head holds nothing. */
		add_linked(reading, value_at(reader, list, "head.next"), found, "value");
	} else {
		/* undici's FixedQueue, a list of rings. */
		found = value_at(reader, list, "tail");
		for (size_t i = 0; i < PARTS_MAX && value_is_truthy(reader, found); i++) {
			add_ring(reading, found, "list", "bottom", "top");
			found = value_at(reader, found, "next");
		}
	}
}

void list_read(struct v8_pending *reader, uint64_t list, size_t max_cnt, struct list_copy *out)
{
	const struct list_reading reading = { reader, MIN(max_cnt, LIST_ITEMS_MAX), out };
	uint64_t parts[PARTS_MAX] = { list };
	/* generic-pool has a queue for each priority. */
	size_t cnt = v8_array_elements(reader->values, value_at(reader, list, "_slots"), parts,
				       PARTS_MAX);

	out->total_cnt = out->cnt = 0;
	for (size_t i = 0; i < MAX(cnt, 1); i++)
		add_list(&reading, parts[i]);
}
