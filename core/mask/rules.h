/* What the files of the masking module share. A rule marks bytes, and mask.c rewrites the text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum byte_fate {
	BYTE_KEPT,
	BYTE_HIDDEN, /* each run of these becomes one mark */
	BYTE_DROPPED,
};

/* A part of a text, with a `byte_fate` for each of its bytes. */
struct mask_slice {
	const char *text;
	uint8_t *fates;
	size_t sz;
};

static inline struct mask_slice slice_part(struct mask_slice slice, size_t start, size_t end)
{
	return (struct mask_slice){ slice.text + start, slice.fates + start, end - start };
}

/* NUL beyond both ends, since an index below 0 wraps around. */
static inline unsigned char slice_at(struct mask_slice slice, size_t index)
{
	return index < slice.sz ? (unsigned char)slice.text[index] : '\0';
}

static inline bool slice_has_at(struct mask_slice slice, size_t index, const char *text)
{
	return index + strlen(text) <= slice.sz &&
	       memcmp(slice.text + index, text, strlen(text)) == 0;
}

static inline void slice_hide(struct mask_slice slice)
{
	memset(slice.fates, BYTE_HIDDEN, slice.sz);
}

static inline bool is_one_of(unsigned char byte, const char *set)
{
	return byte && strchr(set, byte);
}

/* The first index from `start` on whose byte is in the set, or is not; else the slice's size. */
size_t slice_find(struct mask_slice slice, size_t start, const char *set);
size_t slice_skip(struct mask_slice slice, size_t start, const char *set);

/* A `list` has a space before and after each of its words. Case is ignored. */
bool slice_is_among(struct mask_slice word, const char *list);
/* Whether a word of a name such as dbPassword, DB_PASSWORD or db-password is in the list. */
bool name_has_word(struct mask_slice name, const char *list);
bool name_is_of_secret(struct mask_slice name);
/* One word, as it can be typed, that mixes letters with digits or signs, as a password does. */
bool looks_like_password(struct mask_slice word);

/* What is a secret wherever it stands: keys of known form, e-mail addresses, a URL's user. */
void hide_certain(struct mask_slice text);
/* Words of at least this length that look random. */
void hide_random(struct mask_slice text, size_t min_sz);

/* One for each mask_kind. */
void hide_in_data(struct mask_slice text);
void hide_in_name(struct mask_slice text);
void hide_in_regex(struct mask_slice text);
void hide_in_command(struct mask_slice text);
void hide_in_source(struct mask_slice text);
void hide_in_id(struct mask_slice text);

#define DIGITS "0123456789"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define LETTERS LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define QUOTES "'\"`"
