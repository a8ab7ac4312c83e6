/* Finds secrets in paths, addresses and messages by what stands before them. */
#include <ctype.h>

#include "core/mask/rules.h"

#define RANDOM_MIN_SZ 16
#define CODE_MIN_SZ 6
#define MIXED_CODE_MIN_SZ 12
#define EXTENSION_MAX_SZ 4

/* What follows such a segment of a path lets its holder in. */
static const char link_words[] =
	" reset password token tokens key keys apikey secret secrets verify verification confirm"
	" confirmation activate activation invite invites invitation invitations magic unsubscribe"
	" hook hooks webhook webhooks session sessions otp share recover recovery ";

/* Unlike "new", ":id", "42" and "server2.pem". */
static bool may_be_code(struct mask_slice segment)
{
	const char *dot = memrchr(segment.text, '.', segment.sz);
	size_t ending = dot ? (size_t)(dot - segment.text) + 1 : 0;

	if (dot && segment.sz - ending <= EXTENSION_MAX_SZ &&
	    slice_skip(segment, ending, LOWER_CASE) == segment.sz)
		return false;
	return segment.sz >= CODE_MIN_SZ && slice_at(segment, 0) != ':' &&
	       (slice_find(segment, 0, DIGITS) < segment.sz ||
		slice_find(segment, 0, "-_") >= RANDOM_MIN_SZ ||
		(segment.sz >= MIXED_CODE_MIN_SZ &&
		 slice_skip(segment, 0, LOWER_CASE "-_") < segment.sz));
}

/* A path, or a URL from its host on. */
static void hide_in_path(struct mask_slice path)
{
	size_t query = slice_find(path, 0, "?#");
	bool follows_link_word = false;

	if (query < path.sz)
		slice_hide(slice_part(path, query + 1, path.sz));
	path.sz = query;
	for (size_t start = 0, end; start < path.sz; start = end + 1) {
		end = slice_find(path, start, "/");

		struct mask_slice segment = slice_part(path, start, end);

		if (follows_link_word && may_be_code(segment))
			slice_hide(segment);
		else if (!follows_link_word && end < path.sz)
			follows_link_word = name_has_word(segment, link_words);
	}
}

/* As in password=x, "token": "x" and Bearer x. A value that starts with `syntax` is none. */
static void hide_named_values(struct mask_slice text, const char *syntax)
{
	for (size_t start = 0, end; start < text.sz; start = end) {
		for (end = start;
		     isalnum(slice_at(text, end)) || is_one_of(slice_at(text, end), "_-");)
			end++;
		if (end == start) {
			end++;
			continue;
		}

		struct mask_slice name = slice_part(text, start, end);
		size_t sign = slice_skip(text, end, " " QUOTES);
		size_t value = slice_skip(text, sign, "=: ");
		bool is_scheme =
			slice_at(text, end) == ' ' && slice_is_among(name, " bearer basic ");
		/* Unlike the host in auth:8080, and the file in "open /etc/key: no such file". */
		bool is_given = slice_at(text, sign) == '=' ||
				(slice_at(text, sign) == ':' && slice_at(text, start - 1) != '/' &&
				 is_one_of(slice_at(text, sign + 1), " " QUOTES));

		if (!is_scheme && !(is_given && name_is_of_secret(name)))
			continue;
		if (is_one_of(slice_at(text, value), QUOTES)) {
			value++;
			end = slice_find(text, value, (char[]){ text.text[value - 1], '\0' });
		} else if (!is_one_of(slice_at(text, value), syntax)) {
			end = slice_find(text, value, " &;" QUOTES);
		}
		if (end <= value)
			continue;

		struct mask_slice given = slice_part(text, value, end);

		if (slice_is_among(given, " bearer basic token "))
			end = slice_find(text, slice_skip(text, end, " "), " " QUOTES);
		if (is_given || slice_skip(given, 0, LOWER_CASE) < given.sz ||
		    slice_is_among(name, " bearer "))
			slice_hide(slice_part(text, value, end));
	}
}

/* In each word that is a URL of the web, or with `all_paths`, that has a slash. */
static void hide_in_paths(struct mask_slice text, bool all_paths)
{
	if (!all_paths && !memchr(text.text, ':', text.sz))
		return;
	for (size_t start = 0, end; start < text.sz; start = end + 1) {
		const char *space = memchr(text.text + start, ' ', text.sz - start);

		end = space ? (size_t)(space - text.text) : text.sz;

		struct mask_slice word = slice_part(text, start, end);
		bool is_web = slice_has_at(word, 0, "http://") || slice_has_at(word, 0, "https://");

		/* All that follows is the script itself, spaces and all. */
		if (slice_has_at(word, 0, "data:") && slice_find(word, 0, ",;") < word.sz) {
			slice_hide(
				slice_part(text, start + slice_find(word, 0, ",;") + 1, text.sz));
			return;
		}
		if (is_web || (all_paths && memchr(word.text, '/', word.sz)))
			hide_in_path(word);
		if (is_web && !all_paths)
			hide_random(word, RANDOM_MIN_SZ);
	}
}

void hide_in_data(struct mask_slice text)
{
	hide_certain(text);
	hide_random(text, RANDOM_MIN_SZ);
	hide_named_values(text, "");
	hide_in_paths(text, true);
}

void hide_in_name(struct mask_slice text)
{
	hide_certain(text);
	if (memchr(text.text, '=', text.sz))
		hide_named_values(text, "");
	hide_in_paths(text, false);
}

void hide_in_regex(struct mask_slice text)
{
	hide_certain(text);
	hide_random(text, RANDOM_MIN_SZ);
	hide_named_values(text, "([\\.*+?|)");
}

/* An id is random by nature. */
void hide_in_id(struct mask_slice text)
{
	hide_certain(text);
	hide_named_values(text, "");
}
