/* Finds secrets in paths, addresses and messages by what stands before them. */
#include <ctype.h>

#include "core/mask/rules.h"
#include "core/memory.h"

#define RANDOM_MIN_SZ 16
#define CODE_MIN_SZ 6
#define MIXED_CODE_MIN_SZ 12
#define EXTENSION_MAX_SZ 4
/* A URL within a URL is encoded twice. */
#define ENCODINGS_MAX 2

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

		/* As in SQL's IDENTIFIED BY 'x' and PASSWORD 'x'. */
		if (slice_has_at(text, end, " '") && slice_is_among(name, " by password ")) {
			value = end + 1;
			is_given = true;
		} else if (!is_scheme && !(is_given && name_is_of_secret(name))) {
			continue;
		}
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

static bool passes_luhn_check(struct mask_slice digits)
{
	unsigned int sum = 0;

	for (size_t i = 0; i < digits.sz; i++) {
		unsigned int digit = slice_at(digits, digits.sz - 1 - i) - '0';

		sum += i % 2 ? digit * 2 % 10 + digit / 5 : digit;
	}
	return sum % 10 == 0;
}

/* The large networks' cards have 15 or 16 digits, and start with 3 to 6. */
static void hide_card_numbers(struct mask_slice text)
{
	for (size_t start, end = 0; (start = slice_find(text, end, DIGITS)) < text.sz;) {
		end = slice_skip(text, start, DIGITS);

		struct mask_slice number = slice_part(text, start, end);

		if ((number.sz == 15 || number.sz == 16) &&
		    is_one_of(slice_at(number, 0), "3456") && passes_luhn_check(number))
			slice_hide(number);
	}
}

static size_t encoded_byte_sz(struct mask_slice text, size_t at)
{
	return slice_at(text, at) == '%' && isxdigit(slice_at(text, at + 1)) &&
			       isxdigit(slice_at(text, at + 2))
		       ? 3
		       : 1;
}

/* Percent-encoding hides the signs that give a secret away, so look at the decoded text too. */
// NOLINTNEXTLINE(misc-no-recursion): ENCODINGS_MAX bounds it
static void hide_in_decoded(struct mask_slice text, int encodings_left)
{
	if (!encodings_left || !memchr(text.text, '%', text.sz))
		return;

	char *plain = must_calloc(2, text.sz);
	struct mask_slice decoded = { plain, (uint8_t *)plain + text.sz, 0 };

	for (size_t at = 0; at < text.sz; at += encoded_byte_sz(text, at)) {
		const char hex[] = { (char)slice_at(text, at + 1), (char)slice_at(text, at + 2),
				     0 };

		plain[decoded.sz++] = (char)(encoded_byte_sz(text, at) > 1 ? strtol(hex, NULL, 16)
									   : text.text[at]);
	}
	hide_certain(decoded);
	hide_named_values(decoded, "");
	hide_in_paths(decoded, true);
	hide_in_decoded(decoded, encodings_left - 1);
	for (size_t at = 0, i = 0; at < text.sz; at += encoded_byte_sz(text, at), i++)
		if (decoded.fates[i] == BYTE_HIDDEN)
			slice_hide(slice_part(text, at, at + encoded_byte_sz(text, at)));
	free(plain);
}

void hide_in_data(struct mask_slice text)
{
	hide_certain(text);
	hide_random(text, RANDOM_MIN_SZ);
	hide_named_values(text, "");
	hide_in_paths(text, true);
	hide_card_numbers(text);
	hide_in_decoded(text, ENCODINGS_MAX);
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
