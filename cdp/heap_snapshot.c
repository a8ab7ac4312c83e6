#include "cdp/heap_snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "cdp/fields.h"
#include "cdp/runtime.h"
#include "core/file.h"
#include "core/memory.h"
#include "core/text.h"

#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)
/* V8 says nothing while it collects garbage first, or sorts its graph. */
#define SILENCE_MAX_NS (300 * NS_PER_S)
#define TOTAL_MAX_NS (3600 * NS_PER_S)
/* A snapshot is up to a few times the size of its heap. Far more is a peer that will not stop. */
#define SIZE_BASE_SZ (256 * MIB)
#define SIZE_PER_HEAP_BYTE 20
#define SIZE_MAX_SZ (64 * KIB * MIB)

struct snapshot_transfer {
	struct cdp_session *session;
	int fd;
	struct snapshot_listener listener;
	struct snapshot_progress progress;
	uint64_t limit_bytes, start_ns, heard_ns;
	bool over;
	int err;
	struct diag *d;
};

/* Tells the listener, and fails if the rest is not to be waited for. */
static int report_progress(struct snapshot_transfer *transfer)
{
	uint64_t now_ns = clock_now_ns();

	transfer->progress.elapsed_ns = now_ns - transfer->start_ns;

	bool wanted =
		transfer->listener.on_progress(transfer->listener.context, &transfer->progress);

	if (transfer->over)
		return transfer->err;
	if (!wanted)
		return diag_fail(transfer->d, -ECANCELED,
				 "the heap snapshot was given up; the process stands still "
				 "until V8 has finished it all the same");
	if (now_ns - transfer->heard_ns > SILENCE_MAX_NS ||
	    transfer->progress.elapsed_ns > TOTAL_MAX_NS)
		return diag_fail(transfer->d, -ETIMEDOUT,
				 "the heap snapshot makes no progress; check that the process has "
				 "the memory for it, and that its file is read");
	return 0;
}

/* For a pipe whose reader is slow, or has stopped. */
static int await_room(struct snapshot_transfer *transfer)
{
	int err = 0;

	while (!err && !file_await(transfer->fd, POLLOUT, clock_now_ns() + PROGRESS_INTERVAL_NS))
		err = report_progress(transfer);
	return err;
}

static int write_chunk(struct snapshot_transfer *transfer, const char *chunk)
{
	size_t left_sz = strlen(chunk);

	transfer->progress.written_bytes += left_sz;
	if (transfer->progress.written_bytes > transfer->limit_bytes)
		return diag_fail(
			transfer->d, -EMSGSIZE,
			"%s sent far more than a snapshot of its heap can hold; check that it "
			"is the port of a Node.js inspector",
			cdp_session_label(transfer->session));
	while (left_sz) {
		ssize_t sz = TEMP_FAILURE_RETRY(write(transfer->fd, chunk, left_sz));
		int err = 0;

		if (sz > 0) {
			chunk += sz;
			left_sz -= (size_t)sz;
		} else if (sz && errno == EAGAIN) {
			err = await_room(transfer);
		} else {
			err = diag_fail(transfer->d, -EIO,
					"cannot write the heap snapshot: %s; put it somewhere else",
					strerror(errno));
		}
		if (err)
			return err;
	}
	return 0;
}

static void on_notification(void *context, const char *method, const cJSON *params)
{
	struct snapshot_transfer *transfer = context;

	if (transfer->over || !text_starts_with(method, "HeapProfiler."))
		return;
	transfer->heard_ns = clock_now_ns();
	if (text_equals(method, "HeapProfiler.addHeapSnapshotChunk")) {
		transfer->err = write_chunk(transfer, field_text_or(params, "chunk", ""));
		transfer->over = transfer->err != 0;
	} else if (text_equals(method, "HeapProfiler.reportHeapSnapshotProgress")) {
		transfer->progress.walked_cnt = field_count(params, "done", UINT32_MAX);
		transfer->progress.object_cnt = field_count(params, "total", UINT32_MAX);
	}
}

static void on_reply(void *context, const cJSON *result)
{
	struct snapshot_transfer *transfer = context;

	if (!transfer->over && !(result && transfer->progress.written_bytes))
		transfer->err = diag_fail(transfer->d, -EREMOTE,
					  "the inspector at %s gave no heap snapshot; try again",
					  cdp_session_label(transfer->session));
	transfer->over = true;
}

static int follow(struct snapshot_transfer *transfer)
{
	int err = 0;

	transfer->start_ns = transfer->heard_ns = clock_now_ns();
	while (!err && !transfer->over) {
		struct diag lost;

		err = cdp_await(transfer->session, &transfer->over, PROGRESS_INTERVAL_NS, &lost);
		if (err && err != -ETIMEDOUT)
			return diag_fail(transfer->d, err, "the heap snapshot broke off: %.400s",
					 lost.message);
		err = report_progress(transfer);
	}
	return err;
}

int heap_snapshot_take(struct cdp_session *session, int fd, struct snapshot_listener listener,
		       struct diag *d)
{
	struct snapshot_transfer transfer = {
		.session = session, .fd = fd, .listener = listener, .d = d
	};
	struct memory_event memory;
	/* This shows that the thread answers, before the request that cannot be undone. */
	int err = cdp_memory_usage(session, &memory, d);

	if (err)
		return err;
	transfer.progress.heap_bytes = memory.heap_used_bytes;
	transfer.limit_bytes =
		MIN(SIZE_BASE_SZ + MIN(memory.heap_used_bytes, SIZE_MAX_SZ) * SIZE_PER_HEAP_BYTE,
		    SIZE_MAX_SZ);
	if (!listener.on_progress(listener.context, &transfer.progress))
		return diag_fail(d, -ECANCELED, "the heap snapshot was given up before it began");
	cdp_listen(session, (struct cdp_listener){ on_notification, &transfer });
	cdp_post(session, "HeapProfiler.takeHeapSnapshot",
		 params_with("reportProgress", cJSON_CreateTrue()),
		 (struct cdp_reply_handler){ on_reply, &transfer });

	int flags = fcntl(fd, F_GETFL);

	fcntl(fd, F_SETFL, flags | O_NONBLOCK);
	err = follow(&transfer);
	fcntl(fd, F_SETFL, flags);
	cdp_forget(session, &transfer);
	/* Else V8 goes on tracking every object that moves. */
	cdp_post(session, "HeapProfiler.disable", NULL, (struct cdp_reply_handler){ 0 });
	return err;
}
