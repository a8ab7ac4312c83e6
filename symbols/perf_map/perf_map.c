/* Only ranges are kept, each with the offset of its line; a name is read when it is asked for. */
#include "symbols/perf_map/perf_map.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/process/files.h"
#include "core/text.h"
#include "symbols/perf_map/range_map.h"

#define CHUNK_SZ (64 * KIB)
/* V8 cuts a name at 4096 bytes. */
#define LINE_SZ (4 * KIB + 64)
#define PATH_SZ 32
#define TAIL_SZ 64
/* A file's time and a process's start are both only as fine as the kernel's tick. */
#define STALE_SLACK_NS (20 * NS_PER_MS)
#define RESTART_ADVICE "remove it, and start Node with --perf-basic-prof for a new one"

/* What has been taken from the open file. */
struct contents {
	struct range_map ranges;
	uint64_t offset; /* of the first line not yet read */
	char tail[TAIL_SZ]; /* the bytes before it, which show whether the file was rewritten */
	size_t tail_sz;
	size_t good_cnt, bad_cnt;
	bool refused;
};

struct perf_map {
	const struct process *process;
	const struct warner *warner;
	char path[PATH_SZ];
	bool warned;
	int fd;
	struct contents contents;
	char line[LINE_SZ];
	char name[LINE_SZ];
};

static void path_of(const struct process *process, char out[PATH_SZ])
{
	snprintf(out, PATH_SZ, "/tmp/perf-%d.map", process_own_pid(process));
}

bool perf_map_exists(const struct process *process)
{
	char path[PATH_SZ];

	path_of(process, path);

	int fd = process_open_file(process, path);

	file_close(fd);
	return fd >= 0 || fd == -EINVAL || fd == -ELOOP || fd == -EACCES;
}

struct perf_map *perf_map_new(const struct process *process, const struct warner *warner)
{
	struct perf_map *map = must_calloc(1, sizeof(*map));

	map->process = process;
	map->warner = warner;
	map->fd = -1;
	path_of(process, map->path);
	return map;
}

static void forget(struct perf_map *map)
{
	range_map_clear(&map->contents.ranges);
	map->contents = (struct contents){ 0 };
}

void perf_map_free(struct perf_map *map)
{
	if (!map)
		return;
	forget(map);
	file_close(map->fd);
	free(map);
}

static void warn_once(struct perf_map *map, const char *problem)
{
	if (!map->warned)
		warner_say(map->warner, WARNING_NAMES, "the perf map %s of process %d %s",
			   map->path, process_pid(map->process), problem);
	map->warned = true;
}

/* An unread line may replace earlier ones, so no name can be trusted any longer. */
static void refuse(struct perf_map *map, const char *problem)
{
	warn_once(map, problem);
	range_map_clear(&map->contents.ranges);
	map->contents.refused = true;
}

static bool predates(const struct stat *status, const struct process *process)
{
	return timespec_to_ns(status->st_mtim) + STALE_SLACK_NS <
	       clock_wall_of_ticks(process_start_ticks(process));
}

/* Root counts, since a service may give up its rights after V8 has opened the file. */
static bool has_trusted_owner(const struct stat *status, const struct process *process)
{
	char *text = file_read_at(process_proc_fd(process), "status", MIB, NULL);
	char *cursor = (char *)file_field(text, "Uid:");
	bool trusted = status->st_uid == 0;

	/* The real, effective, saved and file system ids. */
	for (int i = 0; cursor && i < 4; i++)
		trusted |= strtoul(cursor, &cursor, 10) == status->st_uid;
	free(text);
	return trusted;
}

/* A file that was merely deleted stays in use: V8 goes on writing to it. */
static void open_if_replaced(struct perf_map *map)
{
	int fd = process_open_file(map->process, map->path);
	struct stat status, held;

	if (fd == -EINVAL || fd == -ELOOP)
		warn_once(map, "is ignored: it is no regular file; " RESTART_ADVICE);
	else if (fd == -EACCES && process_alive(map->process))
		warn_once(map, "is ignored: the process itself may not read it; " RESTART_ADVICE);
	if (fd < 0 || fstat(fd, &status) ||
	    (map->fd >= 0 && !fstat(map->fd, &held) && held.st_dev == status.st_dev &&
	     held.st_ino == status.st_ino)) {
		file_close(fd);
		return;
	}
	if (!has_trusted_owner(&status, map->process)) {
		warn_once(map, "is ignored: another user owns it; " RESTART_ADVICE);
	} else if (predates(&status, map->process)) {
		warn_once(map, "is ignored: it is stale, older than the process; " RESTART_ADVICE);
	} else {
		file_close(map->fd);
		forget(map);
		map->fd = fd;
		return;
	}
	close(fd);
}

/* Ends the line at `end`, and strips what editors add. */
static char *trim_line(char *line, char *end)
{
	while (end > line && isspace((unsigned char)end[-1]))
		end--;
	*end = '\0';
	return line + text_bom_sz(line);
}

static void take_line(struct contents *contents, char *line, char *end)
{
	uint64_t start, sz;

	line = trim_line(line, end);
	if (!*line)
		return;
	if (!perf_map_line_split(line, &start, &sz)) {
		contents->bad_cnt++;
		return;
	}
	contents->good_cnt++;
	if (sz)
		range_map_add(&contents->ranges,
			      (struct range){ start, (uint32_t)sz, (uint32_t)contents->offset });
}

/* Takes the whole lines; the rest of a line is still to be written. */
static void take_lines(struct contents *contents, char *chunk, size_t sz)
{
	for (char *line = chunk, *next; line < chunk + sz; line = next) {
		/* V8 keeps its place in a file that was emptied, which leaves a hole of zeroes. */
		next = line + 1;
		if (*line) {
			char *end = memchr(line, '\n', (size_t)(chunk + sz - line));

			if (!end)
				return;
			take_line(contents, line, end);
			next = end + 1;
		}
		contents->offset += (uint64_t)(next - line);
	}
}

static size_t read_tail(const struct perf_map *map, char tail[TAIL_SZ])
{
	size_t sz = MIN(map->contents.offset, TAIL_SZ);
	ssize_t got = pread(map->fd, tail, sz, (off_t)(map->contents.offset - sz));

	return got < 0 ? 0 : (size_t)got;
}

static bool was_rewritten(const struct perf_map *map)
{
	char tail[TAIL_SZ];

	return read_tail(map, tail) != map->contents.tail_sz ||
	       memcmp(tail, map->contents.tail, map->contents.tail_sz) != 0;
}

static void read_up_to(struct perf_map *map, uint64_t end)
{
	struct contents *contents = &map->contents;
	char *chunk = must_realloc(NULL, CHUNK_SZ, 1);

	while (!contents->refused && contents->offset < end) {
		uint64_t before = contents->offset;
		ssize_t got = pread(map->fd, chunk, MIN(CHUNK_SZ, end - before), (off_t)before);

		take_lines(contents, chunk, got < 0 ? 0 : (size_t)got);
		if (range_map_cnt(&contents->ranges) > PERF_MAP_RANGES_MAX)
			refuse(map,
			       "is ignored: it is too large, with over 500,000 pieces of code; "
			       "--perf-basic-prof-only-functions writes fewer");
		else if (contents->bad_cnt > contents->good_cnt ||
			 (contents->offset == before && got == CHUNK_SZ))
			refuse(map, "is ignored: it is malformed; " RESTART_ADVICE);
		if (contents->offset == before)
			break;
	}
	free(chunk);
	contents->tail_sz = read_tail(map, contents->tail);
	if (contents->bad_cnt)
		warn_once(map, "has malformed lines, which are skipped; some names may be missing");
}

static uint64_t size_of(int fd)
{
	struct stat status;

	return fd < 0 || fstat(fd, &status) ? 0 : (uint64_t)status.st_size;
}

bool perf_map_refresh(struct perf_map *map)
{
	struct contents *contents = &map->contents;

	open_if_replaced(map);
	if (map->fd < 0)
		return false;
	if (was_rewritten(map))
		forget(map);

	uint64_t sz = size_of(map->fd);

	if (sz > PERF_MAP_MAX_SZ)
		refuse(map, "is ignored: it is too large, over 128 MiB; "
			    "--perf-basic-prof-only-functions writes less");
	else if (contents->refused && !contents->offset)
		forget(map);
	read_up_to(map, sz);
	return !contents->refused && contents->good_cnt;
}

bool perf_map_find(struct perf_map *map, uint64_t pc, struct js_site *out)
{
	uint64_t start, sz;
	uint32_t offset;

	if (!range_map_find(&map->contents.ranges, pc, &offset))
		return false;

	ssize_t got = pread(map->fd, map->line, sizeof(map->line) - 1, offset);

	if (got <= 0)
		return false;
	map->line[got] = '\0';

	const char *name =
		perf_map_line_split(trim_line(map->line, strchrnul(map->line, '\n')), &start, &sz);

	/* The file may have been rewritten since it was last looked at. */
	if (!name || pc - start >= sz)
		return false;
	text_copy_valid(map->name, sizeof(map->name), name);
	perf_map_line_describe(map->name, out);
	return true;
}
