#include "userspace/requests/protocols/shape.h"

#include <string.h>

#include "core/route.h"

#define CUT_MARK " " SHAPE_MORE
#define NAME_MAX_SZ 64
#define WORD_MAX_SZ 32
/* "t0" and "address2" are names, but "events_2024" has a value in it. */
#define DIGITS_IN_A_ROW_MAX 2

void shape_set(struct shape *shape, const char *text, enum call_role role, bool is_vague)
{
	*shape = (struct shape){ role, .is_vague = is_vague };
	shape_put(shape, text);
}

void shape_put_part(struct shape *shape, const char *text, size_t sz)
{
	if (shape->sz + sz + sizeof(CUT_MARK) > sizeof(shape->text))
		shape_cut(shape);
	if (shape->is_cut)
		return;
	memcpy(shape->text + shape->sz, text, sz);
	shape->sz += sz;
	shape->text[shape->sz] = '\0';
}

void shape_put(struct shape *shape, const char *text)
{
	shape_put_part(shape, text, strlen(text));
}

void shape_cut(struct shape *shape)
{
	size_t more_sz = strlen(SHAPE_MORE);

	if (shape->is_cut)
		return;
	shape->is_cut = shape->is_vague = true;
	while (shape->sz && shape->text[shape->sz - 1] == ' ')
		shape->text[--shape->sz] = '\0';
	if (shape->sz >= more_sz && strcmp(shape->text + shape->sz - more_sz, SHAPE_MORE) == 0)
		return;
	memcpy(shape->text + shape->sz, CUT_MARK, sizeof(CUT_MARK));
	shape->sz += strlen(CUT_MARK);
}

/* ORMs join names with "." and "->". */
static bool is_plain_name(const char *name, size_t sz)
{
	for (size_t i = 0; i < sz; i++)
		if (!name[i] || (name[i] & 0x80) ||
		    !(isalnum((unsigned char)name[i]) || strchr("_$.->", name[i])))
			return false;
	return sz && sz <= NAME_MAX_SZ;
}

static size_t leading_digit_cnt(const char *text, size_t sz)
{
	size_t cnt = 0;

	while (cnt < sz && isdigit((unsigned char)text[cnt]))
		cnt++;
	return cnt;
}

static bool has_number(const char *word, size_t sz)
{
	for (size_t i = 0; i < sz; i++)
		if (leading_digit_cnt(word + i, sz - i) > DIGITS_IN_A_ROW_MAX)
			return true;
	return false;
}

/* It is kept up to the first of its words that looks like an id: "tenant_?". */
void shape_put_name(struct shape *shape, const char *name, size_t sz)
{
	size_t at = 0;

	while (at < sz && (at || is_plain_name(name, sz))) {
		size_t word_sz = 0;

		while (at + word_sz < sz && isalnum((unsigned char)name[at + word_sz]))
			word_sz++;
		if (has_number(name + at, word_sz) || segment_looks_like_id(name + at, word_sz))
			break;
		at += word_sz ?: 1;
	}
	shape_put_part(shape, name, at);
	if (at < sz || !sz)
		shape_put(shape, SHAPE_VALUE);
}

bool word_is_among(const char *word, size_t sz, const char *list)
{
	char spaced[WORD_MAX_SZ + sizeof("  ")] = " ";

	if (!sz || sz > WORD_MAX_SZ || memchr(word, ' ', sz) || memchr(word, '\0', sz))
		return false;
	memcpy(spaced + 1, word, sz);
	spaced[sz + 1] = ' ';
	return strstr(list, spaced);
}
