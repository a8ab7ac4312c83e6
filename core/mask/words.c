/* Tells a secret from a word by its looks alone. */
#include <ctype.h>

#include "core/mask/rules.h"
#include "core/memory.h"

#define LISTED_WORD_MAX_SZ 24
#define KEY_BODY_MIN_SZ 10
#define KEY_HEAD_SZ 48
#define PASSWORD_MIN_SZ 6
#define WORD_MAX_SZ 20
#define LONG_WORD_SZ 24
#define LABEL_MIN_SZ 3
#define CONSONANT_RUN_MAX 4
#define UUID_FORM "00000000-0000-0000-0000-000000000000"

static const char secret_words[] =
	" password passwords passwd pass pwd pw passphrase passcode secret secrets token key apikey"
	" auth authorization bearer credential credentials creds cookie session sessionid sid jwt"
	" signature sig salt pepper pin otp dsn pgpassword ";

/* How issuers start their keys. "eyJ" starts JSON in base64, and so every JWT. */
static const char *const key_prefixes[] = {
	"eyJ",	"sk_live_", "sk_test_", "rk_live_", "rk_test_",	   "whsec_",  "sk-",
	"ghp_", "gho_",	    "ghu_",	"ghs_",	    "github_pat_", "ghr_",    "glpat-",
	"xox",	"xapp-",    "AKIA",	"ASIA",	    "AIza",	   "ya29.",   "SG.",
	"npm_", "hf_",	    "hvs.",	"shpat_",   "dop_v1_",	   "GOCSPX-",
};

size_t slice_find(struct mask_slice slice, size_t start, const char *set)
{
	while (start < slice.sz && !is_one_of(slice_at(slice, start), set))
		start++;
	return start;
}

size_t slice_skip(struct mask_slice slice, size_t start, const char *set)
{
	while (is_one_of(slice_at(slice, start), set))
		start++;
	return start;
}

bool slice_is_among(struct mask_slice word, const char *list)
{
	char spaced[LISTED_WORD_MAX_SZ + sizeof("  ")] = " ";

	if (!word.sz || word.sz > LISTED_WORD_MAX_SZ || memchr(word.text, ' ', word.sz))
		return false;
	for (size_t i = 0; i < word.sz; i++)
		spaced[i + 1] = (char)tolower(slice_at(word, i));
	spaced[word.sz + 1] = ' ';
	return strstr(list, spaced);
}

/* Of the word that starts there: "parse", "Html", "HTML", "64", or one other byte. */
static size_t word_end(struct mask_slice name, size_t start)
{
	size_t end = start + 1;

	if (isdigit(slice_at(name, start)))
		return slice_skip(name, start, DIGITS);
	if (!isalpha(slice_at(name, start)))
		return end;
	while (isupper(slice_at(name, start)) && isupper(slice_at(name, end)) &&
	       !islower(slice_at(name, end + 1)))
		end++;
	while (islower(slice_at(name, end)))
		end++;
	return end;
}

bool name_has_word(struct mask_slice name, const char *list)
{
	for (size_t start = 0, end; start < name.sz; start = end) {
		end = word_end(name, start);
		if (end - start > 1 && slice_is_among(slice_part(name, start, end), list))
			return true;
	}
	return false;
}

bool name_is_of_secret(struct mask_slice name)
{
	static const char *const endings[] = { "password", "passwd", "secret", "token" };

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		size_t sz = strlen(endings[i]);

		if (name.sz >= sz && strncasecmp(name.text + name.sz - sz, endings[i], sz) == 0)
			return true;
	}
	return name_has_word(name, secret_words);
}

bool looks_like_password(struct mask_slice word)
{
	for (size_t i = 0; i < word.sz; i++)
		if (slice_at(word, i) <= ' ')
			return false;
	return word.sz >= PASSWORD_MIN_SZ && slice_find(word, 0, LETTERS) < word.sz &&
	       slice_find(word, 0, DIGITS "!#$%&^") < word.sz;
}

static bool can_be_spoken(struct mask_slice word)
{
	size_t run = 0;

	for (size_t i = 0; i < word.sz && run <= CONSONANT_RUN_MAX; i++)
		run = is_one_of(slice_at(word, i), "aeiouyAEIOUY") ? 0 : run + 1;
	return word.sz > 1 && run <= CONSONANT_RUN_MAX && run < word.sz;
}

/* A name is made of words, and a number or two. Chance makes scraps that nobody could say. */
static bool looks_random(struct mask_slice text, size_t min_sz)
{
	size_t scrap_sz = 0, number_cnt = 0, word_cnt = 0;

	if (text.sz < min_sz)
		return false;
	if (slice_skip(text, 0, DIGITS) == text.sz)
		return text.sz >= LONG_WORD_SZ;
	if (slice_skip(text, 0, DIGITS "abcdefABCDEF") == text.sz)
		return true;
	for (size_t start = 0, end; start < text.sz; start = end) {
		end = word_end(text, start);
		if (isdigit(slice_at(text, start))) {
			number_cnt += isalpha(slice_at(text, end)) != 0;
			scrap_sz++;
		} else if (isalpha(slice_at(text, start))) {
			word_cnt++;
			scrap_sz += can_be_spoken(slice_part(text, start, end)) ? 0 : end - start;
		}
	}
	return number_cnt >=
		       (text.sz >= WORD_MAX_SZ && slice_find(text, 0, "-_") == text.sz ? 2 : 3) ||
	       word_cnt * 3 > text.sz || scrap_sz * (text.sz >= LONG_WORD_SZ ? 4 : 3) >= text.sz;
}

static bool is_uuid_at(struct mask_slice text, size_t start)
{
	for (size_t i = 0; i < strlen(UUID_FORM); i++)
		if (UUID_FORM[i] == '-' ? slice_at(text, start + i) != '-'
					: !isxdigit(slice_at(text, start + i)))
			return false;
	return true;
}

/* The length of the letter, digit or sign of base64 there, which may be percent-encoded; or 0. */
static size_t token_char_sz(struct mask_slice text, size_t at)
{
	unsigned char byte = slice_at(text, at);

	if (byte == '%' && slice_at(text, at + 1) == '2' &&
	    is_one_of(slice_at(text, at + 2), "BbFf"))
		return 3;
	return isalnum(byte) || byte == '-' || byte == '_' || byte == '+';
}

/* Finds the first such run from `*end` on. */
static bool next_token(struct mask_slice text, size_t *start, size_t *end)
{
	for (*start = *end; *start < text.sz && !token_char_sz(text, *start); ++*start)
		if (slice_at(text, *start) == '%' && isxdigit(slice_at(text, *start + 1)) &&
		    isxdigit(slice_at(text, *start + 2)))
			*start += 2;
	for (*end = *start; token_char_sz(text, *end);)
		*end += token_char_sz(text, *end);
	return *start < *end;
}

static bool has_both_cases(struct mask_slice text)
{
	return slice_find(text, 0, LOWER_CASE) < text.sz &&
	       slice_find(text, 0, &LETTERS[strlen(LOWER_CASE)]) < text.sz;
}

/* Without the words before the random end of a name such as upload-tmp-x1Y2z3. */
static struct mask_slice without_label(struct mask_slice token)
{
	size_t end = slice_skip(token, 0, LOWER_CASE "-_");

	while (end && !is_one_of(slice_at(token, end - 1), "-_"))
		end--;
	return slice_part(token, end > LABEL_MIN_SZ ? end : 0, token.sz);
}

void hide_random(struct mask_slice text, size_t min_sz)
{
	for (size_t start, end = 0; next_token(text, &start, &end);) {
		struct mask_slice token = slice_part(text, start, end);

		if (token.sz < min_sz)
			continue;

		/* In a slug or a host's name, which has one case, dashes part words. */
		bool is_one = has_both_cases(token);

		if (is_one && looks_random(without_label(token), min_sz))
			slice_hide(token);
		for (size_t from = 0, to; from < token.sz; from = to + 1) {
			bool is_uuid = is_uuid_at(token, from);

			to = is_uuid ? from + strlen(UUID_FORM) : slice_find(token, from, "-_+");
			if (!is_uuid && !looks_random(slice_part(token, from, to), min_sz))
				continue;
			slice_hide(is_one ? token : slice_part(token, from, to));
			if (is_one)
				break;
		}
	}
}

/* The length of an issuer's prefix there, if what follows is more than words; or 0. */
static size_t key_prefix_sz(struct mask_slice text, size_t at)
{
	for (size_t i = 0; i < ARRAY_SIZE(key_prefixes); i++) {
		const char *prefix = key_prefixes[i];

		if (text.text[at] != *prefix || !slice_has_at(text, at, prefix))
			continue;

		size_t start = at + strlen(prefix);
		struct mask_slice head = slice_part(text, start, MIN(text.sz, start + KEY_HEAD_SZ));

		head.sz = slice_skip(head, 0, LETTERS DIGITS "-_");
		if (head.sz >= KEY_BODY_MIN_SZ && (slice_skip(head, 0, LOWER_CASE "-_") < head.sz ||
						   slice_find(head, 0, "-_") >= KEY_BODY_MIN_SZ))
			return strlen(prefix);
	}
	return 0;
}

static void hide_keys(struct mask_slice text)
{
	for (size_t at = 0; at + KEY_BODY_MIN_SZ < text.sz; at++) {
		bool starts = !isalnum(slice_at(text, at - 1)) || slice_at(text, at - 3) == '%';

		if (!starts || !key_prefix_sz(text, at))
			continue;

		size_t end = slice_skip(text, at, LETTERS DIGITS "-_.+=%");

		slice_hide(slice_part(text, at, end));
		at = end;
	}
}

/* The length of an at sign there, which may be percent-encoded once or twice; or 0. */
static size_t at_sign_sz(struct mask_slice text, size_t at)
{
	if (text.text[at] != '%')
		return text.text[at] == '@';
	return slice_has_at(text, at, "%40") ? 3 : slice_has_at(text, at, "%2540") ? 5 : 0;
}

/* Unlike the ends of lodash@4.17.21 and logo@2x.png. */
static bool is_mail_domain(struct mask_slice domain)
{
	size_t number_sz = slice_skip(domain, 0, DIGITS);
	const char *dot = memrchr(domain.text, '.', domain.sz);

	if (number_sz &&
	    (slice_has_at(domain, number_sz, "x.") ||
	     (slice_at(domain, number_sz) == '.' && isdigit(slice_at(domain, number_sz + 1)))))
		return false;
	return dot ? isalpha(slice_at(domain, (size_t)(dot - domain.text) + 1))
		   : memmem(domain.text, domain.sz, "%2E", 3) ||
			       memmem(domain.text, domain.sz, "%2e", 3);
}

/* Also user:password@host, with no scheme before it. */
static void hide_addresses(struct mask_slice text)
{
	for (size_t at = 1, floor = 0; at < text.sz; at++) {
		size_t sign_sz = at_sign_sz(text, at), start = at, end = at + sign_sz;

		if (!sign_sz)
			continue;
		while (start > floor &&
		       (slice_at(text, start - 1) > 0x7f ||
			is_one_of(slice_at(text, start - 1), LETTERS DIGITS "._%+-\\")))
			start--;
		while (end < text.sz && !at_sign_sz(text, end) &&
		       (slice_at(text, end) > 0x7f ||
			is_one_of(slice_at(text, end), LETTERS DIGITS ".-%\\")))
			end++;

		size_t colon = at;

		while (colon > floor && !is_one_of(slice_at(text, colon - 1), ":/ " QUOTES))
			colon--;
		floor = at + sign_sz;
		if (slice_at(text, colon - 1) == ':' && isalnum(slice_at(text, colon - 2)) &&
		    isalnum(slice_at(text, floor)) && slice_at(text, colon) != '$')
			slice_hide(slice_part(text, colon, at));
		/* A regular expression has "\w+@". */
		if (start < at && slice_at(text, at - 1) != '+' &&
		    is_mail_domain(slice_part(text, floor, end)))
			slice_hide(slice_part(text, start, end));
	}
}

/* `rest` follows a "://". A password may hold any sign, or have lost its end. */
static void hide_user(struct mask_slice rest)
{
	struct mask_slice authority = slice_part(rest, 0, slice_find(rest, 0, "/?#"));
	size_t colon = slice_find(authority, 0, ":");
	size_t port_end = slice_skip(authority, colon + 1, DIGITS);
	bool has_password = port_end < authority.sz && slice_at(rest, 0) != '[' &&
			    !is_one_of(slice_at(authority, port_end), ",;:)") &&
			    !slice_has_at(authority, port_end, "${");
	const char *sign = memrchr(authority.text, '@', authority.sz);

	if (has_password && (!sign || authority.text + colon < sign))
		sign = memrchr(rest.text, '@', rest.sz) ?: authority.text + authority.sz;
	if (sign)
		slice_hide(slice_part(rest, 0, (size_t)(sign - rest.text)));
}

void hide_certain(struct mask_slice text)
{
	const char *end = text.text + text.sz;

	hide_keys(text);
	hide_addresses(text);
	for (const char *at = memmem(text.text, text.sz, "://", 3), *next; at; at = next) {
		at += strlen("://");
		next = memmem(at, (size_t)(end - at), "://", 3);

		struct mask_slice rest = slice_part(text, (size_t)(at - text.text),
						    (size_t)((next ?: end) - text.text));

		hide_user(slice_part(rest, 0, slice_find(rest, 0, " " QUOTES)));
	}
}
