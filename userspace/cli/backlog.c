/* Buffers blocked output. O_NONBLOCK will not do: the shell or the target may share the file. */
#include "userspace/cli/console.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/memory.h"

#define BACKLOG_FULL_SZ MIB

struct backlog {
	FILE *real;
	char *bytes;
	size_t sz;
	bool failed;
};

static struct backlog of_stdout, of_stderr;

/* A pipe that has any room has room for PIPE_BUF bytes. */
static void pump(struct backlog *backlog)
{
	struct pollfd room = { fileno(backlog->real), POLLOUT, 0 };
	size_t sent_sz = 0;

	while (sent_sz < backlog->sz && !backlog->failed && poll(&room, 1, 0) > 0) {
		ssize_t sz = write(room.fd, backlog->bytes + sent_sz,
				   MIN(backlog->sz - sent_sz, PIPE_BUF));

		if (sz <= 0) {
			backlog->failed = errno != EAGAIN && errno != EINTR;
			break;
		}
		sent_sz += (size_t)sz;
	}
	backlog->sz -= sent_sz;
	if (sent_sz)
		memmove(backlog->bytes, backlog->bytes + sent_sz, backlog->sz);
}

static ssize_t take(void *context, const char *bytes, size_t sz)
{
	struct backlog *backlog = context;

	/* Progress and warnings can be spared, since the report repeats the warnings. */
	if (backlog == &of_stderr && backlog->sz >= BACKLOG_FULL_SZ)
		return (ssize_t)sz;
	backlog->bytes = must_realloc(backlog->bytes, backlog->sz + sz, 1);
	memcpy(backlog->bytes + backlog->sz, bytes, sz);
	backlog->sz += sz;
	pump(backlog);
	return backlog->failed ? 0 : (ssize_t)sz;
}

static void divert(FILE **stream, struct backlog *backlog)
{
	fflush(*stream);
	*backlog = (struct backlog){ .real = *stream };
	*stream = fopencookie(backlog, "w", (cookie_io_functions_t){ .write = take });
	if (!*stream) {
		*stream = backlog->real;
		out_of_memory();
	}
}

/* A write that has failed fails again here, on the real stream, where finish_output() sees it. */
static void restore(FILE **stream, struct backlog *backlog)
{
	fclose(*stream);
	*stream = backlog->real;
	if (backlog->sz)
		fwrite(backlog->bytes, 1, backlog->sz, *stream);
	free(backlog->bytes);
	*backlog = (struct backlog){ 0 };
}

void backlog_begin(void)
{
	divert(&stdout, &of_stdout);
	divert(&stderr, &of_stderr);
	setlinebuf(stderr);
}

void backlog_pump(void)
{
	pump(&of_stdout);
	pump(&of_stderr);
}

bool backlog_is_full(void)
{
	return of_stdout.sz >= BACKLOG_FULL_SZ;
}

void backlog_end(void)
{
	restore(&stderr, &of_stderr);
	restore(&stdout, &of_stdout);
}
