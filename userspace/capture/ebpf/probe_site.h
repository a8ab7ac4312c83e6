/* Chooses the instruction on which a function is probed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PROBE_SITE_SCAN_SZ 32

/*
 * The offset of an instruction that every call reaches with its arguments intact,
 * and that the kernel emulates, at a third of the cost of single-stepping it. 0, the entry, where
 * that is not certain.
 */
size_t probe_site_offset(const uint8_t code[PROBE_SITE_SCAN_SZ]);
