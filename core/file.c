#include "core/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/memory.h"

char *file_read(int fd, size_t max_sz, size_t *sz)
{
	size_t capacity = MIN(4 * KIB, max_sz + 1), used = 0;
	char *text = must_realloc(NULL, capacity + 1, 1);
	ssize_t got;

	while ((got = TEMP_FAILURE_RETRY(read(fd, text + used, capacity - used))) > 0) {
		used += (size_t)got;
		if (used > max_sz)
			break;
		if (used == capacity) {
			capacity = MIN(capacity * 2, max_sz + 1);
			text = must_realloc(text, capacity + 1, 1);
		}
	}
	if (got) {
		int err = got < 0 ? errno : EFBIG;

		free(text);
		errno = err;
		return NULL;
	}
	text[used] = '\0';
	if (sz)
		*sz = used;
	return text;
}

char *file_read_at(int dir_fd, const char *path, size_t max_sz, size_t *sz)
{
	int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return NULL;
	char *text = file_read(fd, max_sz, sz);

	file_close(fd);
	return text;
}

int file_refuse_utf16(const char *text, size_t sz, const char *label, struct diag *d)
{
	if (sz < 2)
		return 0;

	bool has_mark = !memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2);
	bool has_wide_letter =
		(!text[0] || !text[1]) && isgraph((unsigned char)(text[0] | text[1]));

	if (!has_mark && !has_wide_letter)
		return 0;
	return diag_fail(d, -EINVAL,
			 "'%.200s' is in UTF-16, as PowerShell's > saves it; save it as "
			 "UTF-8, or convert it with iconv -f UTF-16 -t UTF-8",
			 label);
}

const char *file_field(const char *text, const char *key)
{
	size_t key_sz = strlen(key);

	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (strncmp(line, key, key_sz) != 0)
			continue;
		size_t blanks = strspn(line + key_sz, " \t");

		if (blanks)
			return line + key_sz + blanks;
	}
	return NULL;
}

uint64_t file_number(const char *text, const char *key)
{
	const char *field = file_field(text, key);

	return field ? strtoull(field, NULL, 10) : 0;
}

uint64_t file_mask(const char *text, const char *key)
{
	const char *field = file_field(text, key);

	return field ? strtoull(field, NULL, 16) : 0;
}

bool file_await(int fd, short events, uint64_t deadline_ns)
{
	struct pollfd input = { fd, events, 0 };

	for (uint64_t left_ns; (left_ns = saturating_sub(deadline_ns, clock_now_ns()));)
		if (poll(&input, 1, (int)(MIN(left_ns, NS_PER_S) / NS_PER_MS) + 1) > 0)
			return true;
	return false;
}

void file_close(int fd)
{
	int err = errno;

	if (fd >= 0)
		close(fd);
	errno = err;
}
