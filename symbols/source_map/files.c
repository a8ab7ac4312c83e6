#include "symbols/source_map/files.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/process/files.h"
#include "core/text.h"

#define TAIL_SZ (4 * KIB)

static int64_t to_ns(struct timespec time)
{
	const int64_t limit_s = INT64_MAX / 2 / (int64_t)NS_PER_S;

	return MAX(0, MIN(time.tv_sec, limit_s)) * (int64_t)NS_PER_S + time.tv_nsec;
}

int stamped_open(const struct process *process, const char *path, struct file_stamp *stamp)
{
	int fd = process_open_file(process, path);
	struct stat status;

	*stamp = (struct file_stamp){ 0 };
	if (fd < 0)
		return fd;
	if (fstat(fd, &status)) {
		file_close(fd);
		return -errno;
	}
	*stamp = (struct file_stamp){ status.st_ino, (size_t)status.st_size, to_ns(status.st_ctim),
				      to_ns(status.st_mtim) };
	return fd;
}

int stamped_reopen(const struct process *process, const char *path, const struct file_stamp *stamp)
{
	struct file_stamp now;
	int fd = stamped_open(process, path, &now);

	if (fd >= 0 && now.inode == stamp->inode && now.sz == stamp->sz &&
	    now.changed_ns == stamp->changed_ns)
		return fd;
	file_close(fd);
	return -ESTALE;
}

/* The last `sz` bytes, NUL-terminated; or NULL. */
static char *read_tail(int fd, const struct file_stamp *stamp, size_t sz)
{
	sz = MIN(sz, stamp->sz);

	char *text = must_realloc(NULL, sz + 1, 1);

	text[sz] = '\0';
	if (pread(fd, text, sz, (off_t)(stamp->sz - sz)) == (ssize_t)sz)
		return text;
	free(text);
	return NULL;
}

struct listing *stamped_read(int fd, const struct file_stamp *stamp)
{
	char *text =
		fd >= 0 && stamp->sz <= LISTING_MAX_SZ ? read_tail(fd, stamp, stamp->sz) : NULL;

	file_close(fd);
	return text ? listing_new(text) : NULL;
}

/* The last word of `text`, which is cut off after it. */
static char *last_word(char *text)
{
	char *at = text + strlen(text);

	while (at > text && strchr(" \t\r\n", at[-1]))
		*--at = '\0';
	while (at > text && !strchr(" \t\r\n", at[-1]))
		at--;
	return at;
}

char *script_file_map_url(const struct process *process, const char *path)
{
	static const char key[] = "sourceMappingURL=";
	struct file_stamp stamp;
	int fd = stamped_open(process, path, &stamp);
	char *tail = fd < 0 ? NULL : read_tail(fd, &stamp, TAIL_SZ), *url = NULL;

	/* One word that fills the tail may be an inline map. */
	if (tail && last_word(tail) == tail) {
		free(tail);
		tail = read_tail(fd, &stamp, LISTING_MAX_SZ);
	}
	if (tail && text_starts_with(last_word(tail), key))
		url = must_strdup(last_word(tail) + strlen(key));
	free(tail);
	file_close(fd);
	return url;
}
