/* Hash tables (uthash), with this project's answer to a failed allocation. */
#pragma once

#include "core/memory.h"

#define uthash_fatal(message) out_of_memory()
#include <uthash.h>

/* The entry of a table keyed by `member` in which that has this value; else NULL. */
#define hash_find(table, member, value)                            \
	({                                                         \
		__typeof__((table)->member) key_ = (value);        \
		__typeof__(&*(table)) found_;                      \
		HASH_FIND(hh, table, &key_, sizeof(key_), found_); \
		found_;                                            \
	})

/* Empties `table`, handing each entry to `release`. */
#define hash_free_all(table, release)                  \
	do {                                           \
		__typeof__(table) entry_ = (table);    \
		HASH_CLEAR(hh, table);                 \
		while (entry_) {                       \
			void *next_ = entry_->hh.next; \
			release(entry_);               \
			entry_ = next_;                \
		}                                      \
	} while (0)
