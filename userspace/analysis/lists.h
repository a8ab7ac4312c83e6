/* Sorts lists by a member, and bounds them by keeping their worst items. */
#pragma once

#include "core/memory.h"

static inline int compare_at_offset(const void *a, const void *b, void *offset)
{
	size_t at = *(size_t *)offset;

	return COMPARE(*(const uint64_t *)((const char *)a + at),
		       *(const uint64_t *)((const char *)b + at));
}

static inline int compare_at_offset_reversed(const void *a, const void *b, void *offset)
{
	return compare_at_offset(b, a, offset);
}

/* clang-format off */
#define sort_by_member(list, member, compare)                                              \
	((list)->cnt ? qsort_r((list)->items, (list)->cnt, sizeof(*(list)->items), (compare), \
			       &(size_t){ _Generic((list)->items->member, uint64_t:           \
					  offsetof(__typeof__(*(list)->items), member)) })    \
		     : (void)0)
/* clang-format on */
#define sort_ascending(list, member) sort_by_member(list, member, compare_at_offset)
#define sort_descending(list, member) sort_by_member(list, member, compare_at_offset_reversed)

#define by_duration(item) ((item)->duration_ns)

/* Moves `*item` into `list`. When that is full, the lightest goes to `release` and is counted. */
#define keep_worst(list, max_cnt, item, weight_of, release, omitted_cnt) \
	do {                                                             \
		__typeof__(item) lightest_ = (item);                     \
		if ((list)->cnt < (max_cnt)) {                           \
			*array_push(list) = *(item);                     \
			break;                                           \
		}                                                        \
		array_for_each(kept_, list)                              \
			if (weight_of(kept_) < weight_of(lightest_))     \
				lightest_ = kept_;                       \
		release(lightest_);                                      \
		*lightest_ = *(item);                                    \
		(omitted_cnt)++;                                         \
	} while (0)

/* Calls `release` on each item, and frees the list. */
#define release_all(list, release)          \
	do {                                \
		array_for_each(item_, list) \
			release(item_);     \
		array_free(list);           \
	} while (0)
