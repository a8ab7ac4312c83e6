/* Descriptors, bounded reads of whole files, and the "key value" lines of /proc and /sys. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/diag.h"

/*
 * The rest of `fd`, NUL-terminated, which the caller frees. NULL with errno set on failure, EFBIG
 * if there is more than `max_sz`. `sz` may be NULL.
 */
char *file_read(int fd, size_t max_sz, size_t *sz);
char *file_read_at(int dir_fd, const char *path, size_t max_sz, size_t *sz);

/* Fails if what was read from the file `label` is in UTF-16. */
int file_refuse_utf16(const char *text, size_t sz, const char *label, struct diag *d);

/* The value on the line that starts with `key` and blanks. NULL for none, or for a NULL `text`. */
const char *file_field(const char *text, const char *key);
/* That field as a decimal number; 0 if it is missing. */
uint64_t file_number(const char *text, const char *key);
/* Likewise in hexadecimal, as masks of signals and capabilities are. */
uint64_t file_mask(const char *text, const char *key);

/* Waits for poll(2) events. False once the deadline has passed, even if they are there. */
bool file_await(int fd, short events, uint64_t deadline_ns);
/* Accepts -1, and keeps errno. */
void file_close(int fd);

/* Builds a file into the binary, as the string `name`. Make it a prerequisite in the Makefile. */
#define EMBED_TEXT(name, path)                                                      \
	__asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name \
		":\n.incbin \"" path "\"\n.byte 0\n"                                \
		".popsection");                                                     \
	extern const char name[] /* NOLINT(bugprone-macro-parentheses): a declarator */
