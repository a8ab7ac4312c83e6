/* A list of bounded length that keeps its weightiest items. */
#pragma once

#include "core/memory.h"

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
