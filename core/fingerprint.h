/* A quick hash, a word at a time. It is never stored, and does not resist an attacker. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint64_t fingerprint_word(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

/* The last word is filled up with zeroes. */
static inline uint64_t fingerprint_bytes(uint64_t hash, const void *bytes, size_t sz)
{
	const uint8_t *at = bytes;
	uint64_t word;

	for (; sz >= sizeof(word); sz -= sizeof(word), at += sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		hash = fingerprint_word(hash, word);
	}
	word = 0;
	if (sz)
		memcpy(&word, at, sz);
	return fingerprint_word(hash, word);
}

/* NULL is as an empty text. */
static inline uint64_t fingerprint_text(uint64_t hash, const char *text)
{
	return fingerprint_bytes(hash + 1, text, text ? strlen(text) : 0);
}
