#include "symbols/source_map/files.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/process/files.h"
#include "core/text.h"

#define TAIL_SZ (4 * KIB)
#define START_SZ (4 * MIB)
#define SEARCH_STEP_SZ (64 * KIB)

static const char URL_KEY[] = "sourceMappingURL=";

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

bool stamped_was_rewritten(int fd, const struct file_stamp *stamp)
{
	struct stat status;

	return fstat(fd, &status) || (size_t)status.st_size != stamp->sz ||
	       to_ns(status.st_mtim) != stamp->modified_ns;
}

/* NUL-terminated; or NULL. */
static char *read_text(int fd, size_t offset, size_t sz)
{
	char *text = must_realloc(NULL, sz + 1, 1);

	text[sz] = '\0';
	if (pread(fd, text, sz, (off_t)offset) == (ssize_t)sz)
		return text;
	free(text);
	return NULL;
}

static char *read_tail(int fd, const struct file_stamp *stamp, size_t sz)
{
	sz = MIN(sz, stamp->sz);
	return read_text(fd, stamp->sz - sz, sz);
}

struct listing *stamped_read_start(int fd, const struct file_stamp *stamp)
{
	char *text = read_text(fd, 0, MIN(stamp->sz, START_SZ));

	return text ? listing_new_cut(text) : NULL;
}

bool stamped_ends_with(int fd, const struct file_stamp *stamp, const char *text)
{
	char *tail = read_tail(fd, stamp, TAIL_SZ);
	bool is_found = tail && strstr(tail, text);

	free(tail);
	return is_found;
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

/* The offset after the last blank before `end`; 0 if there is none that a map could follow. */
static size_t word_start(int fd, size_t end)
{
	char chunk[SEARCH_STEP_SZ];

	for (size_t at = end; at && end - at < 2 * MAP_MAX_SZ;) {
		size_t sz = MIN(at, sizeof(chunk));

		at -= sz;
		if (pread(fd, chunk, sz, (off_t)at) != (ssize_t)sz)
			break;

		const char *space = memrchr(chunk, ' ', sz) ?: memrchr(chunk, '\t', sz);

		if (space)
			return at + (size_t)(space - chunk) + 1;
	}
	return 0;
}

static bool find_long_url(int fd, size_t start, const struct file_stamp *stamp, struct map_url *out)
{
	char *key = read_text(fd, start, strlen(URL_KEY));
	bool has_key = key && text_equals(key, URL_KEY);

	free(key);
	start += strlen(URL_KEY);
	return has_key &&
	       map_url_of_long_data(
		       &(struct map_input){ .fd = fd, .sz = stamp->sz - start, .start = start },
		       out);
}

struct map_url script_file_map_url(const struct process *process, const char *path)
{
	struct file_stamp stamp;
	struct map_url url = { 0 };
	int fd = stamped_open(process, path, &stamp);
	char *tail = fd < 0 ? NULL : read_tail(fd, &stamp, TAIL_SZ);

	/* One word that fills the tail may be an inline map. */
	if (tail && last_word(tail) == tail && stamp.sz > TAIL_SZ) {
		size_t start = word_start(fd, stamp.sz - TAIL_SZ);

		free(tail);
		tail = find_long_url(fd, start, &stamp, &url)
			       ? NULL
			       : read_tail(fd, &stamp, MIN(stamp.sz - start, LISTING_MAX_SZ));
	}
	if (tail && text_starts_with(last_word(tail), URL_KEY))
		url.text = must_strdup(last_word(tail) + strlen(URL_KEY));
	free(tail);
	file_close(fd);
	return url;
}
