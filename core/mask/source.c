/*
 * Finds secrets in a line of JavaScript. Where the line speaks of a secret, or calls what takes
 * one, any of its strings may be that secret. Elsewhere a string is judged by its looks.
 */
#include <ctype.h>

#include "core/mask/rules.h"

/* A line this long may have been cut, and have lost the name of what it assigns. */
#define CUT_LINE_SZ 150
/* Shorter words outside strings are names, however odd. */
#define RANDOM_CODE_MIN_SZ 32
#define TRIVIAL_MAX_SZ 2
#define PIN_MIN_SZ 4
#define NAME_CHARS LETTERS DIGITS "_$"

static const char secret_takers[] =
	" hmac pbkdf scrypt bcrypt argon hkdf hash cipher cipheriv decipher decipheriv encrypt"
	" decrypt sign verify compare login signin authenticate connect connection unlock"
	" derive safe btoa ";
static const char harmless_strings[] =
	" hex base64 base64url utf8 utf-8 utf16le ucs2 latin1 ascii binary buffer string number"
	" object function boolean undefined pem der jwk spki pkcs1 pkcs8 rsa ed25519 x25519 p-256"
	" p-384 secp256k1 prime256v1 md5 sha1 sha224 sha256 sha384 sha512 sha-1 sha-256 sha-384"
	" sha-512 sha3-256 sha3-512 ripemd160 blake2b512 rsa-sha256 hs256 hs384 hs512 rs256 rs384"
	" rs512 es256 es384 ps256 pbkdf2 argon2 argon2id aes-128-cbc aes-128-gcm aes-256-cbc"
	" aes-256-ctr aes-256-gcm aes-gcm chacha20-poly1305 crypto bcrypt bcryptjs jsonwebtoken get"
	" post put delete authorization cookie set-cookie x-api-key content-type application/json"
	" data end error close connect localhost 127.0.0.1 sigusr1 sigusr2 ";
static const char keywords_before_value[] = " return case typeof in of else from import yield await"
					    " throw void default ";

enum piece_kind {
	PIECE_CODE,
	PIECE_STRING, /* without its quotes; of a template, one part between its ${} */
	PIECE_REGEX,
	PIECE_COMMENT,
};

struct lexer {
	struct mask_slice line;
	size_t at;
	unsigned char quote; /* of the string that `at` is in */
	unsigned char last; /* the last byte of code that is no space */
	size_t braces; /* that are open within a template's ${} */
};

static struct mask_slice take_until(struct lexer *lexer, size_t end)
{
	size_t start = lexer->at;

	lexer->at = end < lexer->line.sz ? end : lexer->line.sz;
	return slice_part(lexer->line, start, lexer->at);
}

static struct mask_slice take_string(struct lexer *lexer)
{
	struct mask_slice line = lexer->line;
	size_t end = lexer->at;

	while (end < line.sz && slice_at(line, end) != lexer->quote &&
	       !(lexer->quote == '`' && slice_has_at(line, end, "${")))
		end += slice_at(line, end) == '\\' ? 2 : 1;

	struct mask_slice string = take_until(lexer, end);

	lexer->last = lexer->quote;
	lexer->quote = '\0';
	lexer->braces += slice_at(line, end) == '$';
	take_until(lexer, end + 1 + (slice_at(line, end) == '$'));
	return string;
}

static struct mask_slice take_regex(struct lexer *lexer)
{
	size_t end = lexer->at + 1;

	for (bool in_class = false; end < lexer->line.sz; end++) {
		unsigned char byte = slice_at(lexer->line, end);

		if (byte == '/' && !in_class)
			break;
		in_class = byte == '[' || (in_class && byte != ']');
		end += byte == '\\';
	}
	lexer->last = '/';
	return take_until(lexer, end + 1);
}

static struct mask_slice take_comment(struct lexer *lexer)
{
	size_t end = lexer->at + 2;
	bool is_block = slice_at(lexer->line, lexer->at + 1) == '*';

	while (end < lexer->line.sz && !(is_block && slice_has_at(lexer->line, end - 2, "*/")))
		end++;
	return take_until(lexer, end);
}

/* Code comes a name or a sign at a time. */
static enum piece_kind take_piece(struct lexer *lexer, struct mask_slice *out)
{
	unsigned char byte = slice_at(lexer->line, lexer->at);
	size_t name_end = lexer->quote ? 0 : slice_skip(lexer->line, lexer->at, NAME_CHARS);

	if (lexer->quote) {
		*out = take_string(lexer);
		return PIECE_STRING;
	}
	if (byte == '/' && is_one_of(slice_at(lexer->line, lexer->at + 1), "/*")) {
		*out = take_comment(lexer);
		return PIECE_COMMENT;
	}
	if (byte == '/' && (!lexer->last || is_one_of(lexer->last, "(,=:[!&|?{;>"))) {
		*out = take_regex(lexer);
		return PIECE_REGEX;
	}
	*out = take_until(lexer, name_end > lexer->at ? name_end : lexer->at + 1);
	if (is_one_of(byte, QUOTES))
		lexer->quote = byte;
	else if (byte == '{' && lexer->braces)
		lexer->braces++;
	else if (byte == '}' && lexer->braces && !--lexer->braces)
		lexer->quote = '`';
	if (byte != ' ')
		lexer->last = slice_is_among(*out, keywords_before_value) ? '(' : byte;
	return PIECE_CODE;
}

/* The line's first quote, if that ends a string whose start has been cut off; else NUL. */
static unsigned char open_quote(struct mask_slice line)
{
	size_t first = slice_find(line, 0, QUOTES), start = first, cnt = 0;
	unsigned char quote = slice_at(line, first), before = slice_at(line, first - 1);
	struct mask_slice head = slice_part(line, 0, first);

	while (isalpha(slice_at(line, start - 1)))
		start--;
	if (!first || slice_is_among(slice_part(line, start, first), keywords_before_value) ||
	    (first + 1 < line.sz && !is_one_of(slice_at(line, first + 1), ",;:.+)]} ")) ||
	    memmem(head.text, head.sz, " //", 3) || memmem(head.text, head.sz, "/[", 2))
		return '\0';
	for (size_t i = first; i < line.sz; i++)
		cnt += slice_at(line, i) == quote;
	if (is_one_of(before, "([,:?+|& /"))
		return '\0';
	return before != '=' || cnt % 2 ? quote : '\0';
}

/* Among a program's arguments: mysql's -p, with or without its value, redis-cli's -a, curl's -u. */
static bool is_password_flag(struct mask_slice string)
{
	return slice_has_at(string, 0, "-p") || slice_is_among(string, " -a -u --user ");
}

static bool speaks_of_secret(struct lexer lexer)
{
	struct mask_slice piece;

	while (lexer.at < lexer.line.sz) {
		enum piece_kind kind = take_piece(&lexer, &piece);
		bool is_name = slice_skip(piece, 0, NAME_CHARS "-") == piece.sz;

		if ((is_name || kind == PIECE_COMMENT) && name_is_of_secret(piece))
			return true;
		if (kind == PIECE_STRING && is_password_flag(piece))
			return true;
		/* Basic authentication is user:password in base64. */
		if (kind == PIECE_STRING && slice_is_among(piece, " base64 "))
			return true;
		/* It takes a database, a user and a password by position. */
		if (kind == PIECE_CODE && slice_has_at(piece, 0, "Sequelize"))
			return true;
		if (kind == PIECE_CODE && name_has_word(piece, secret_takers))
			return true;
	}
	return false;
}

static bool is_place(struct mask_slice string)
{
	static const char *const starts[] = { "/", "./", "../", "node:", "http://", "https://" };

	for (size_t i = 0; i < sizeof(starts) / sizeof(starts[0]); i++)
		if (slice_has_at(string, 0, starts[i]))
			return slice_find(string, 0, "+!") == string.sz;
	return false;
}

static bool is_file_name(struct mask_slice string)
{
	const char *dot = memrchr(string.text, '.', string.sz);

	return dot && slice_is_among(slice_part(string, (size_t)(dot - string.text) + 1, string.sz),
				     " js mjs cjs ts json pem key crt txt csv html log yml yaml ");
}

/* The lexer stands just after it. */
static void hide_in_string(const struct lexer *lexer, struct mask_slice string, bool is_suspect)
{
	size_t start = (size_t)(string.text - lexer->line.text);
	unsigned char before = slice_at(lexer->line, start - 2);
	unsigned char after = slice_at(lexer->line, lexer->at);
	bool is_property =
		slice_skip(string, 0, LETTERS "-_") == string.sz &&
		((before == '[' && after == ']' && isalnum(slice_at(lexer->line, start - 3))) ||
		 (after == ':' && before != '?' && name_is_of_secret(string)));

	if (start && (string.sz <= TRIVIAL_MAX_SZ || slice_is_among(string, harmless_strings)))
		return;
	hide_in_data(string);
	if (start && (is_property || is_place(string) || is_file_name(string)))
		return;
	if (!start || is_suspect ||
	    (looks_like_password(string) && !memmem(string.text, string.sz, "://", 3)))
		slice_hide(string);
	/* A shell's command has its secrets among its arguments. */
	else if (memmem(string.text, string.sz, " -", 2))
		hide_in_command(string);
}

void hide_in_source(struct mask_slice text)
{
	struct lexer lexer = { .line = text, .quote = open_quote(text) };
	bool is_suspect = slice_find(text, 0, QUOTES "/") < text.sz &&
			  (text.sz >= CUT_LINE_SZ || speaks_of_secret(lexer));
	struct mask_slice piece, name = slice_part(text, 0, 0);

	hide_certain(text);
	while (lexer.at < text.sz) {
		enum piece_kind kind = take_piece(&lexer, &piece);
		unsigned char first = slice_at(piece, 0);

		if (kind == PIECE_STRING) {
			hide_in_string(&lexer, piece, is_suspect);
		} else if (kind == PIECE_REGEX) {
			hide_in_regex(piece);
		} else if (kind == PIECE_COMMENT) {
			hide_in_data(piece);
			if (is_suspect)
				slice_hide(
					slice_part(piece, slice_skip(piece, 0, "/* "), piece.sz));
		} else if (isdigit(first) && piece.sz >= PIN_MIN_SZ &&
			   name_has_word(name, " pin otp password passcode secret ")) {
			slice_hide(piece);
		} else {
			hide_random(piece, RANDOM_CODE_MIN_SZ);
		}
		if (!is_one_of(first, " =:!"))
			name = slice_part(piece, 0, kind == PIECE_CODE ? piece.sz : 0);
	}
}
