/*
 * Numbers with units, as people write them. Each parser cleans its text with typed_clean(), and
 * returns NULL, or else why it has failed: NO_VALUE if the text is nothing like such a value.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NO_VALUE ""

/* "1.5", "1,5", "1_000", "1,000,000". `suffix`, such as "%", may follow; it may be NULL. */
const char *number_parse(const char *text, const char *suffix, double *out);
/* "1200", "1,200", "#3". */
const char *count_parse(const char *text, uint64_t *out);
/*
 * "250ms", "1.5 H", "30sec", "1h30m", "1w", "3 min 20 s". A bare number counts in `bare_ns`, and is
 * refused if that is 0. What is too large gives UINT64_MAX, here and below.
 */
const char *time_length_parse(const char *text, uint64_t bare_ns, uint64_t *out_ns);
/* "500M", "2Gi", "1.5 gb", all in powers of 1024. A bare number is bytes. */
const char *size_parse(const char *text, uint64_t *out_sz);
/* "999", "999Hz", "1 kHz". */
const char *rate_parse(const char *text, uint64_t *out_hz);

/* Whether the word is a unit of any of these. */
bool quantity_is_unit(const char *word);
