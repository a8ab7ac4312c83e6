/*
 * Allocation and containers. Every size that comes from the target is bounded before it gets here,
 * so running out of memory ends the program; the kernel then detaches all that we attached.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

void out_of_memory(void) __attribute__((noreturn));
void *must_calloc(size_t cnt, size_t sz) __attribute__((returns_nonnull));
void *must_realloc(void *old, size_t cnt, size_t sz) __attribute__((returns_nonnull));
void *must_copy(const void *bytes, size_t sz) __attribute__((returns_nonnull));
char *must_strdup(const char *text) __attribute__((returns_nonnull));
char *must_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Allocates a small struct with these members set. For a large one, calloc touches fewer pages. */
#define must_new(type, ...) ((type *)must_copy(&(type){ __VA_ARGS__ }, sizeof(type)))

/* A growable array; all zeroes is an empty one. Growing moves the items. */
#define ARRAY_OF(type)           \
	struct {                 \
		type *items;     \
		size_t cnt;      \
		size_t capacity; \
	}

void *array_make_room(void *items, size_t cnt, size_t *capacity, size_t item_sz)
	__attribute__((returns_nonnull));

/* Appends a zeroed item and gives its address. */
#define array_push(array)                                                                   \
	((array)->items = array_make_room((array)->items, (array)->cnt, &(array)->capacity, \
					  sizeof(__typeof__((array)->items[0]))),           \
	 &(array)->items[(array)->cnt++])

#define array_for_each(item, array)                                \
	for (__typeof__(*(array)->items) *(item) = (array)->items; \
	     (item) && (item) < (array)->items + (array)->cnt; (item)++)

#define array_sort(array, compare)                                                                 \
	((array)->cnt ? qsort((array)->items, (array)->cnt, sizeof(__typeof__((array)->items[0])), \
			      (compare))                                                           \
		      : (void)0)

#define array_free(array) \
	(free((array)->items), (array)->items = NULL, (array)->cnt = (array)->capacity = 0)

/* The three-way comparison that sorting needs. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* How many of the indexes below `cnt` meet a condition that, once false, stays so. By bisection. */
#define count_leading(index, cnt, condition)                       \
	({                                                         \
		size_t low_ = 0;                                   \
		for (size_t high_ = (cnt); low_ < high_;) {        \
			size_t(index) = low_ + (high_ - low_) / 2; \
			if (condition)                             \
				low_ = (index) + 1;                \
			else                                       \
				high_ = (index);                   \
		}                                                  \
		low_;                                              \
	})
