/* A generator that gives the same numbers on every run, for property tests. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Start one as `struct seeded random = { 1 };`. */
struct seeded {
	uint64_t state;
};

uint64_t seeded_next(struct seeded *random);
/* From 0 to `limit` - 1. */
uint64_t seeded_below(struct seeded *random, uint64_t limit);
void seeded_fill(struct seeded *random, void *out, size_t sz);
/* Overwrites `cnt` bytes at random places. */
void seeded_damage(struct seeded *random, void *bytes, size_t sz, size_t cnt);
