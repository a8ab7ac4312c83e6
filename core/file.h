/* Bounded reads of whole files, and the "key value" lines of /proc and /sys. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * The rest of `fd`, NUL-terminated, which the caller frees. NULL with errno set on failure, EFBIG
 * if there is more than `max_sz`. `sz` may be NULL.
 */
char *file_read(int fd, size_t max_sz, size_t *sz);
char *file_read_at(int dir_fd, const char *path, size_t max_sz, size_t *sz);

/* What follows `key` and blanks on the line that starts so; NULL if none does, or `text` is NULL.
 */
const char *file_field(const char *text, const char *key);
/* That field as a decimal number; 0 if it is missing. */
uint64_t file_number(const char *text, const char *key);

/* Accepts -1, and keeps errno. */
void file_close(int fd);
