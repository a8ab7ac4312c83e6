/* Turns a linker's symbol into the name that people and the classifier read. */
#include "symbols/elf/elf_file.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdio.h>
#include <sys/param.h>

#include "core/text.h"

#define FULL_NAME_SZ 32768
#define HEAD_SZ 512

struct full_name {
	jmp_buf overflow;
	size_t sz;
	char text[FULL_NAME_SZ];
};

/* A short symbol can expand exponentially, and libiberty offers no other way to stop. */
static void append(const char *piece, size_t piece_sz, void *context)
{
	struct full_name *name = context;
	size_t taken = MIN(piece_sz, FULL_NAME_SZ - 1 - name->sz);

	memcpy(name->text + name->sz, piece, taken);
	name->sz += taken;
	name->text[name->sz] = '\0';
	if (taken < piece_sz)
		longjmp(name->overflow, 1);
}

static bool expand_cpp(const char *symbol, struct full_name *name)
{
	name->sz = 0;
	/* The limit refuses any symbol over 1024 bytes, and V8's compiler has many. */
	return cplus_demangle_v3_callback(symbol, DMGL_NO_RECURSE_LIMIT, append, name) && name->sz;
}

/*
 * libiberty lags behind compilers in template arguments (C++20's constraints, in Node 26). They
 * start with 'I' and are not wanted anyway, so the name is ended there with 'E'.
 */
static bool expand_up_to_template(const char *symbol, struct full_name *name)
{
	char head[HEAD_SZ];

	for (size_t sz = strnlen(symbol, sizeof(head) - 1); sz--;) {
		if (symbol[sz] != 'I')
			continue;
		snprintf(head, sizeof(head), "%.*sE", (int)sz, symbol);
		if (expand_cpp(head, name))
			return true;
	}
	return false;
}

/* Rust goes first, since its older symbols are also valid C++. */
static bool expand(const char *symbol, struct full_name *name)
{
	if (setjmp(name->overflow))
		return true;
	name->sz = 0;
	if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append, name))
		return name->sz;
	return expand_cpp(symbol, name) || expand_up_to_template(symbol, name);
}

static bool is_word_character(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

/* The length of "operator<<" or the like at `at`, whose brackets open nothing; else 0. */
static size_t operator_length(const char *at, char previous)
{
	static const char keyword[] = "operator";
	size_t sz = strlen(keyword);

	if (is_word_character(previous) || !text_starts_with(at, keyword))
		return 0;
	if (text_starts_with(at + sz, "()"))
		return sz + 2;
	if (text_starts_with(at + sz, "->"))
		return sz + 2;
	if (text_starts_with(at + sz, "<=>"))
		return sz + 3;
	if (at[sz] == '<' || at[sz] == '>')
		return sz + 1 + (at[sz + 1] == at[sz]);
	return 0;
}

/* Past the "(...)" or "<...>" at `at`. Within parentheses, angle brackets may be comparisons. */
static const char *skip_group(const char *at)
{
	int parentheses = 0, angles = 0;
	char previous = '\0';

	do {
		size_t operator_sz = operator_length(at, previous);

		if (operator_sz)
			at += operator_sz - 1;
		else if (*at == '(' || *at == ')')
			parentheses += *at == '(' ? 1 : -1;
		else if (!parentheses && *at == '<')
			angles++;
		else if (!parentheses && *at == '>' && previous != '-')
			angles--;
		previous = *at++;
	} while (*at && (parentheses > 0 || angles > 0));
	return at;
}

/* Past whatever at `at` is left out of a name; `at` itself if it stays. */
static const char *skip_noise(const char *at, char previous)
{
	static const char *const noise[] = {
		"(anonymous namespace)::",
		"non-virtual thunk to ",
		"virtual thunk to ",
		"covariant return thunk to ",
	};

	for (size_t i = 0; i < ARRAY_SIZE(noise); i++)
		if (text_starts_with(at, noise[i]))
			return at + strlen(noise[i]);
	if (text_starts_with(at, "[abi:") && strchr(at, ']'))
		return strchr(at, ']') + 1;
	if (*at == '(') {
		at = skip_group(at);
		/* Qualifiers such as " const &". */
		return *at == ' ' ? at + strcspn(at, ":") : at;
	}
	/* Rust's "<Type as Trait>::method" has no other name before it. */
	if (*at == '<' && previous && previous != ':')
		return skip_group(at);
	return text_starts_with(at, " <") ? at + 1 : at;
}

static void simplify(char *name)
{
	char *out = name, previous = '\0';

	for (const char *at = name; *at;) {
		size_t kept_sz = operator_length(at, previous);
		const char *next = kept_sz ? at : skip_noise(at, previous);

		if (next == at) {
			kept_sz = MAX(kept_sz, 1);
			memmove(out, at, kept_sz);
			out += kept_sz;
			previous = out[-1];
		}
		at = next + kept_sz;
	}
	*out = '\0';
}

void demangle_function(const char *symbol, char *out, size_t out_sz)
{
	struct full_name name;

	if (expand(symbol, &name)) {
		simplify(name.text);
	} else {
		/* "read@@GLIBC_2.2.5", "inflate.cold" */
		size_t sz = *symbol ? 1 + strcspn(symbol + 1, ".@") : 0;

		snprintf(name.text, sizeof(name.text), "%.*s", (int)sz, symbol);
	}
	text_copy_valid(out, out_sz, name.text);
}
