/* The containers in which pools keep their connections and their waiters. */
#pragma once

#include "symbols/v8/pending/reader.h"

#define LIST_ITEMS_MAX 2048

struct list_copy {
	size_t total_cnt;
	size_t cnt; /* of the first, which are in `items` */
	uint64_t items[LIST_ITEMS_MAX];
};

/*
 * Takes an Array, a Set, a Map's keys, or one of the queues in lists.c. A number stands for a list
 * of that length, and anything else is empty. At most `max_cnt` items are copied.
 */
void list_read(struct v8_pending *reader, uint64_t list, size_t max_cnt, struct list_copy *out);
