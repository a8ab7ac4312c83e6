/*
 * The name is that of the parameter `operationName`, or else of the first operation in `query`.
 * Bodies come in parts and may lack their end, so no JSON library can read them: each byte moves a
 * small automaton. Other JSON leaves it at its first key.
 */
#include "userspace/requests/protocols/graphql.h"

#include <ctype.h>

#include "core/memory.h"
#include "core/text.h"

#define HEX_DIGIT_CNT 4

enum parameter {
	PARAMETER_FOREIGN,
	PARAMETER_QUERY,
	PARAMETER_NAME,
	PARAMETER_STORED, /* it may stand for a document that the server has */
	PARAMETER_VARIABLES,
};

enum body_state {
	BODY_AT_START,
	BODY_BEFORE_KEY,
	BODY_IN_KEY,
	BODY_IN_VALUE,
	BODY_IS_DOCUMENT, /* as under application/graphql */
	BODY_DONE,
};

enum document_state {
	DOCUMENT_AT_DEFINITION,
	DOCUMENT_IN_FRAGMENT,
	DOCUMENT_AT_NAME,
	DOCUMENT_AFTER_NAME,
	DOCUMENT_DONE,
};

static enum parameter parameter_named(const char *key)
{
	static const struct {
		const char *key;
		enum parameter parameter;
	} rows[] = {
		{ "query", PARAMETER_QUERY },	      { "operationName", PARAMETER_NAME },
		{ "variables", PARAMETER_VARIABLES }, { "extensions", PARAMETER_STORED },
		{ "documentId", PARAMETER_STORED },   { "doc_id", PARAMETER_STORED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (text_equals(key, rows[i].key))
			return rows[i].parameter;
	return PARAMETER_FOREIGN;
}

static bool is_name_letter(char letter)
{
	return isalnum((unsigned char)letter) || letter == '_';
}

static void add_letter(struct graphql_word *word, char letter)
{
	word->is_spoilt |= !is_name_letter(letter) || word->sz == GRAPHQL_NAME_SZ - 1 ||
			   (!word->sz && isdigit((unsigned char)letter));
	if (!word->is_spoilt)
		word->text[word->sz++] = letter;
}

static const char *text_of(const struct graphql_word *word)
{
	return word->is_spoilt ? "" : word->text;
}

static void end_document_word(struct graphql_scan *scan)
{
	const char *word = text_of(&scan->word);

	if (scan->document_state == DOCUMENT_AT_NAME) {
		scan->document_state = DOCUMENT_AFTER_NAME;
		return;
	}
	if (text_equals(word, "query") || text_equals(word, "mutation") ||
	    text_equals(word, "subscription"))
		scan->document_state = DOCUMENT_AT_NAME;
	else
		scan->document_state =
			text_equals(word, "fragment") ? DOCUMENT_IN_FRAGMENT : DOCUMENT_DONE;
	scan->word = (struct graphql_word){ 0 };
}

/* A block string may hold anything, so nothing after one is trusted. */
static void skip_fragment(struct graphql_scan *scan, char letter)
{
	bool is_quote = letter == '"' && !scan->in_escape;

	scan->quote_cnt = is_quote ? scan->quote_cnt + 1 : 0;
	scan->in_escape = scan->in_literal && letter == '\\' && !scan->in_escape;
	scan->in_literal ^= is_quote;
	if (scan->quote_cnt == 3)
		scan->document_state = DOCUMENT_DONE;
	else if (scan->in_literal)
		return;
	else if (letter == '{' || letter == '(')
		scan->document_depth++;
	else if ((letter == '}' || letter == ')') && !--scan->document_depth && letter == '}')
		scan->document_state = DOCUMENT_AT_DEFINITION;
}

static void scan_document(struct graphql_scan *scan, char letter)
{
	bool is_in_word = scan->document_state == DOCUMENT_AT_DEFINITION ||
			  scan->document_state == DOCUMENT_AT_NAME;

	if (scan->document_state == DOCUMENT_DONE)
		return;
	if (is_in_word && !scan->in_comment && is_name_letter(letter)) {
		add_letter(&scan->word, letter);
		return;
	}
	if (is_in_word && (scan->word.sz || scan->word.is_spoilt))
		end_document_word(scan);
	if (scan->in_comment || (letter == '#' && !scan->in_literal)) {
		scan->in_comment = letter != '\n' && letter != '\r';
	} else if (scan->document_state == DOCUMENT_IN_FRAGMENT) {
		skip_fragment(scan, letter);
	} else if (!isspace((unsigned char)letter) && letter != ',') {
		if (scan->document_state == DOCUMENT_AFTER_NAME &&
		    (letter == '{' || letter == '(' || letter == '@'))
			memcpy(scan->declared, text_of(&scan->word), strlen(text_of(&scan->word)));
		scan->has_document |= scan->declared[0];
		scan->document_state = DOCUMENT_DONE;
	}
}

static void begin_value(struct graphql_scan *scan)
{
	scan->parameter = parameter_named(text_of(&scan->key));
	scan->has_document |= scan->parameter == PARAMETER_STORED;
	scan->key = (struct graphql_word){ 0 };
}

/* While a value is read, `key` is free to collect the given name. */
static void take_letter(struct graphql_scan *scan, char letter)
{
	if (scan->parameter == PARAMETER_QUERY)
		scan_document(scan, letter);
	else if (scan->parameter == PARAMETER_NAME)
		add_letter(&scan->key, letter);
}

static void end_value(struct graphql_scan *scan)
{
	if (scan->parameter == PARAMETER_NAME && !scan->key.is_spoilt)
		memcpy(scan->given, scan->key.text, sizeof(scan->given));
	if (scan->parameter == PARAMETER_QUERY)
		scan->document_state = DOCUMENT_DONE;
	scan->key = (struct graphql_word){ 0 };
	scan->parameter = PARAMETER_FOREIGN;
}

static unsigned int digit_value(char digit)
{
	return (unsigned int)(isdigit((unsigned char)digit) ? digit - '0'
							    : (digit | ' ') - 'a' + 10);
}

void graphql_name_of_target(const char *target, char out[GRAPHQL_NAME_SZ])
{
	struct graphql_scan own = { 0 };

	for (const char *at = strchr(target, '?'); at && *at;) {
		for (at++; *at && *at != '=' && *at != '&'; at++)
			add_letter(&own.key, *at);
		begin_value(&own);
		for (at += *at == '='; *at && *at != '&'; at++) {
			bool is_coded = *at == '%' && isxdigit((unsigned char)at[1]) &&
					isxdigit((unsigned char)at[2]);

			take_letter(&own,
				    (char)(is_coded ? digit_value(at[1]) << 4 | digit_value(at[2])
					   : *at == '+' ? ' '
							: (unsigned char)*at));
			at += is_coded ? 2 : 0;
		}
		end_value(&own);
	}
	graphql_copy_name(&own, out);
}

/* Returns the letter that this byte of a JSON string completes; -1 for none. */
static int unescape(struct graphql_scan *scan, char byte)
{
	if (scan->escape_cnt > 1) {
		scan->code = scan->code << 4 | digit_value(byte);
		if (++scan->escape_cnt < 2 + HEX_DIGIT_CNT)
			return -1;
		scan->escape_cnt = 0;
		return scan->code < 0x80 ? (int)scan->code : '?';
	}
	if (scan->escape_cnt) {
		scan->code = 0;
		scan->escape_cnt = byte == 'u' ? 2 : 0;
		if (byte == 'n' || byte == 'r')
			return '\n';
		return byte == 'u' ? -1 : isalpha((unsigned char)byte) ? ' ' : (unsigned char)byte;
	}
	scan->escape_cnt = byte == '\\';
	scan->in_string = byte != '"';
	return byte == '\\' || byte == '"' ? -1 : (unsigned char)byte;
}

static void scan_value(struct graphql_scan *scan, char byte)
{
	if (scan->in_string) {
		int letter = unescape(scan, byte);

		if (letter >= 0 && !scan->value_depth)
			take_letter(scan, (char)letter);
		if (!scan->in_string && !scan->value_depth)
			end_value(scan);
	} else if (byte == '"') {
		scan->in_string = true;
	} else if (byte == '{' || byte == '[') {
		scan->value_depth++;
	} else if ((byte == '}' || byte == ']') && !scan->value_depth--) {
		scan->body_state = BODY_DONE;
	} else if (byte == ',' && !scan->value_depth) {
		scan->body_state = BODY_BEFORE_KEY;
	}
}

static void scan_key(struct graphql_scan *scan, char byte)
{
	if (byte != '"') {
		add_letter(&scan->key, byte);
		return;
	}
	begin_value(scan);
	scan->body_state = scan->parameter || scan->has_parameter ? BODY_IN_VALUE : BODY_DONE;
	scan->has_parameter = true;
}

static void scan_byte(struct graphql_scan *scan, char byte)
{
	if (scan->body_state == BODY_IN_VALUE) {
		scan_value(scan, byte);
	} else if (scan->body_state == BODY_IN_KEY) {
		scan_key(scan, byte);
	} else if (scan->body_state == BODY_IS_DOCUMENT) {
		scan_document(scan, byte);
	} else if (isspace((unsigned char)byte)) {
		return;
	} else if (scan->body_state == BODY_BEFORE_KEY) {
		scan->body_state = byte == '"' ? BODY_IN_KEY : BODY_DONE;
	} else {
		scan->body_state = byte == '{' ? BODY_BEFORE_KEY : BODY_IS_DOCUMENT;
		if (byte != '{')
			scan_document(scan, byte);
	}
}

static bool is_done(const struct graphql_scan *scan)
{
	return scan->body_state == BODY_DONE || (scan->has_document && scan->given[0]) ||
	       (scan->body_state == BODY_IS_DOCUMENT && scan->document_state == DOCUMENT_DONE);
}

void graphql_scan_body(struct graphql_scan *scan, const char *bytes, size_t sz)
{
	for (size_t i = 0; i < sz && !is_done(scan); i++) {
		/* No JSON has a NUL, and bytes that were not copied come as such. */
		if (bytes[i])
			scan_byte(scan, bytes[i]);
		else
			scan->body_state = BODY_DONE;
	}
}

void graphql_copy_name(const struct graphql_scan *scan, char out[GRAPHQL_NAME_SZ])
{
	const char *name = !scan->has_document ? "" : scan->given[0] ? scan->given : scan->declared;

	if (*name)
		memcpy(out, name, GRAPHQL_NAME_SZ);
}
