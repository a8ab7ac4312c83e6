/*
 * For a large direct-mapped table that is mostly unused. Its slots get their entries in the order
 * of their first use, so it touches only as many pages as it fills.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Of up to 65,535 slots. All zeroes is empty. */
#define DENSE_TABLE(type, slot_cnt)        \
	struct {                           \
		uint16_t used_cnt;         \
		uint16_t places[slot_cnt]; \
		type entries[slot_cnt];    \
	}

static inline size_t dense_place(uint16_t *place, uint16_t *used_cnt)
{
	if (!*place)
		*place = ++*used_cnt;
	return *place - 1U;
}

/* The address of a slot's entry, which is zeroed at first. */
#define dense_entry(table, slot) \
	(&(table)->entries[dense_place(&(table)->places[slot], &(table)->used_cnt)])
