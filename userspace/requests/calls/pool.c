/*
 * The records time each piece of work. Whether the pool is full is read from its memory, so that
 * work from before the attach counts too, and a lost record raises no alarm.
 */
#include "userspace/requests/calls/pool.h"

#include <stdio.h>

#include "core/clock.h"
#include "core/hash.h"

#define WORKS_MAX 32768
#define OPEN_FILES_MAX 4096
#define POOL_THREADS_MAX 1024
#define LOOK_INTERVAL_NS (50 * NS_PER_MS)

struct pool_work {
	UT_hash_handle hh;
	const struct io_origin *origin; /* NULL if its loop is not followed */
	struct operation operation;
	uint64_t running_ns, ready_ns; /* 0 until it has run */
	bool was_found; /* in memory, at its start_ns; it is older than that */
	bool is_complete;
	struct work_facts facts;
};

/* One that the pool has opened. */
struct open_file {
	UT_hash_handle hh;
	int fd;
	uint64_t inode, site;
	char path[OPERATION_NAME_SZ];
};

struct pool_thread {
	uint64_t kernel_tid, free_since_ns;
};

struct pool_watch {
	struct pool_options options;
	ARRAY_OF(const struct io_origin *) origins;
	ARRAY_OF(struct pool_thread) threads;
	struct pool_work *works; /* the oldest first */
	struct open_file *files;
	struct pool_work
		read_job; /* a copy, while its callback may be running; else it has no origin */
	uint64_t read_job_turn;
	uint64_t looked_ns, told_full_ns;
	bool has_overflowed;
};

struct pool_watch *pool_watch_new(struct pool_options options)
{
	return must_new(struct pool_watch, .options = options);
}

static struct work_name name_of(const struct pool_watch *pool, const struct work_facts *work)
{
	return pool->options.reader.name(pool->options.reader.names, work);
}

void pool_watch_free(struct pool_watch *pool)
{
	if (!pool)
		return;
	hash_free_all(pool->works, free);
	hash_free_all(pool->files, free);
	array_free(&pool->threads);
	array_free(&pool->origins);
	free(pool);
}

static void drop_work(struct pool_watch *pool, struct pool_work *work)
{
	HASH_DEL(pool->works, work);
	free(work);
}

/* Zeroed but for its address; NULL if there are too many. */
static struct pool_work *add_work(struct pool_watch *pool, uint64_t address)
{
	struct pool_work *work = hash_find(pool->works, facts.address, address);

	if (work)
		drop_work(pool, work);
	if (HASH_COUNT(pool->works) == WORKS_MAX) {
		if (!pool->has_overflowed)
			warner_say(pool->options.warner, WARNING_REQUESTS,
				   "process %d has more than %d pieces of work in its thread pool; "
				   "the later ones are not timed",
				   pool->options.outlet.pid, WORKS_MAX);
		pool->has_overflowed = true;
		return NULL;
	}
	work = must_new(struct pool_work, .facts.address = address);
	HASH_ADD(hh, pool->works, facts.address, sizeof(address), work);
	return work;
}

void pool_watch_add_origin(struct pool_watch *pool, const struct io_origin *origin)
{
	*array_push(&pool->origins) = origin;
}

void pool_watch_remove_origin(struct pool_watch *pool, const struct io_origin *origin)
{
	for (struct pool_work *work = pool->works; work; work = work->hh.next)
		if (work->origin == origin)
			work->origin = NULL;
	array_for_each(entry, &pool->origins)
		if (*entry == origin)
			*entry = pool->origins.items[--pool->origins.cnt];
}

/* `opener` gave that descriptor. */
static void note_open_file(struct pool_watch *pool, const struct pool_work *opener, int fd,
			   uint64_t inode)
{
	struct open_file *file = hash_find(pool->files, fd, fd);

	if (!file && HASH_COUNT(pool->files) < OPEN_FILES_MAX) {
		file = must_new(struct open_file, .fd = fd);
		HASH_ADD_INT(pool->files, fd, file);
	}
	if (!file)
		return;
	file->inode = inode;
	file->site = opener->operation.site;
	memcpy(file->path, opener->facts.name, sizeof(file->path));
}

/* Node 26 reads a file in one job. A large one's descriptor is handed back, and read on at once. */
static void follow_read_job(struct pool_watch *pool, const struct io_origin *origin,
			    const struct work_queued_record *record)
{
	const struct pool_work *job = &pool->read_job;

	if (job->origin == origin && pool->read_job_turn == record->header.turn &&
	    record->work.inode && text_equals(name_of(pool, &record->work).call, "read"))
		note_open_file(pool, job, record->work.fd, record->work.inode);
	pool->read_job.origin = NULL;
}

static void take_queued(struct pool_watch *pool, const struct io_origin *origin,
			const struct work_queued_record *record)
{
	struct pool_work *work = add_work(pool, record->work.address);
	const struct open_file *file;

	follow_read_job(pool, origin, record);
	if (!work)
		return;
	work->origin = origin;
	work->operation = operation_begin(origin, record->header.time_ns, record->beginning);
	memcpy(&work->facts, &record->work,
	       offsetof(struct work_facts, name) +
		       strnlen(record->work.name, OPERATION_NAME_SZ - 1));
	if (!work->facts.done)
		work->facts.done = pool->options.job_done;
	if (!work->facts.inode)
		return;
	HASH_FIND_INT(pool->files, &work->facts.fd, file);
	if (file && file->inode == work->facts.inode) {
		memcpy(work->facts.name, file->path, sizeof(file->path));
		work->operation.opener_site = file->site;
	}
}

/* When this thread finished its work before; 0 if that was not seen. */
static uint64_t free_thread(struct pool_watch *pool, const struct work_ran_record *record)
{
	array_for_each(thread, &pool->threads) {
		uint64_t before_ns = thread->free_since_ns;

		if (thread->kernel_tid == record->kernel_tid) {
			thread->free_since_ns = record->header.time_ns;
			return before_ns;
		}
	}
	if (pool->threads.cnt < POOL_THREADS_MAX)
		*array_push(&pool->threads) =
			(struct pool_thread){ record->kernel_tid, record->header.time_ns };
	return 0;
}

static void take_ran(struct pool_watch *pool, const struct work_ran_record *record)
{
	struct pool_work *work = hash_find(pool->works, facts.address, record->address);
	uint64_t free_since_ns = free_thread(pool, record);

	if (work && !work->origin) {
		drop_work(pool, work);
	} else if (work && !work->ready_ns) {
		work->running_ns = MAX(free_since_ns, work->operation.start_ns);
		work->ready_ns = record->header.time_ns;
	}
}

/* Other work is computing, and no I/O. `draft` says how it ended. */
static void report_if_slow(struct pool_watch *pool, const struct pool_work *work,
			   struct ending ending, struct slow_io_event draft)
{
	if (!operation_is_slow(work->origin, &work->operation, ending))
		return;

	struct work_name name = name_of(pool, &work->facts);

	if (name.work_class != WORK_FILE && name.work_class != WORK_DNS)
		return;
	draft.kind = name.work_class == WORK_FILE ? SLOW_IO_FILE : SLOW_IO_DNS;
	draft.method = name.call;
	draft.target = work->facts.name[0] ? work->facts.name : "unknown";
	draft.started_before_attach = work->was_found;
	if (work->running_ns)
		draft.queued_ns = work->running_ns - work->operation.start_ns;
	operation_report(work->origin, &work->operation, ending, draft);
}

static void resume_owner(struct pool_watch *pool, const struct pool_work *work,
			 struct ending ending)
{
	const char *what = name_of(pool, &work->facts).text;
	char awaited[WORK_NAME_SZ + OPERATION_NAME_SZ + 32];

	if (work->facts.name[0])
		snprintf(awaited, sizeof(awaited), "%s (%s)", work->facts.name, what);
	else
		snprintf(awaited, sizeof(awaited), "the thread pool (%s)", what);
	operation_resume(work->origin, &work->operation, ending, awaited);
}

static void take_done(struct pool_watch *pool, const struct io_origin *origin,
		      const struct work_done_record *record)
{
	const struct pool_reader *reader = &pool->options.reader;
	struct pool_work *work = hash_find(pool->works, facts.address, record->address);

	pool->read_job.origin = NULL;
	if (!work) {
		/* Its callback is no longer that of the work before. */
		operation_resume(origin, &(struct operation){ .start_ns = record->header.time_ns },
				 (struct ending){ 0 }, "the thread pool");
		return;
	}
	if (work->origin == origin) {
		enum work_kind kind = reader->kind(reader->memory, work->facts.done);
		struct ending ending = { work->ready_ns, record->header.time_ns, work->running_ns };

		if (kind == WORK_KIND_FILE && record->opened_inode)
			note_open_file(pool, work, (int)record->file_result, record->opened_inode);
		if (kind == WORK_KIND_JOB &&
		    text_equals(name_of(pool, &work->facts).call, "read")) {
			pool->read_job = *work;
			pool->read_job_turn = record->header.turn;
		}
		report_if_slow(pool, work, ending,
			       (struct slow_io_event){ .error = reader->error(kind, record) });
		resume_owner(pool, work, ending);
	}
	drop_work(pool, work);
}

void pool_watch_take(struct pool_watch *pool, const struct io_origin *origin,
		     const struct record_header *record)
{
	if (record->kind == RECORD_WORK_QUEUED)
		take_queued(pool, origin, (const void *)record);
	else if (record->kind == RECORD_WORK_RAN)
		take_ran(pool, (const void *)record);
	else if (record->kind == RECORD_WORK_DONE)
		take_done(pool, origin, (const void *)record);
}

/* Work that is in the pool, whether or not a record has told of it; NULL if it is gone. */
static struct pool_work *work_at(struct pool_watch *pool, uint64_t address)
{
	const struct pool_reader *reader = &pool->options.reader;
	struct pool_work *work = hash_find(pool->works, facts.address, address);
	struct work_facts facts;

	if (work)
		return work->ready_ns ? NULL : work;

	uint64_t loop = reader->describe(reader->memory, address, &facts);

	work = loop ? add_work(pool, address) : NULL;
	if (!work)
		return NULL;
	work->facts = facts;
	work->was_found = true;
	work->operation.start_ns = reader->now_ns();
	array_for_each(origin, &pool->origins)
		if ((*origin)->loop_address == loop)
			work->origin = *origin;
	return work;
}

static void complete_work(struct pool_watch *pool, struct pool_work *work)
{
	if (!work->is_complete && !work->ready_ns)
		pool->options.reader.complete(pool->options.reader.names, &work->facts);
	work->is_complete = true;
}

static uint64_t longest_wait_ns(struct pool_watch *pool, const address_list *queued,
				uint64_t known_ns)
{
	uint64_t oldest_ns = known_ns;

	array_for_each(address, queued) {
		const struct pool_work *work = work_at(pool, *address);

		if (work)
			oldest_ns = MIN(oldest_ns, work->operation.start_ns);
	}
	return saturating_sub(known_ns, MAX(oldest_ns, pool->options.limits->trusted_since_ns));
}

typedef ARRAY_OF(struct full_pool_event) filler_list;

static void count_filler(struct pool_watch *pool, struct pool_work *work, filler_list *fillers,
			 struct full_pool_event filler)
{
	complete_work(pool, work);

	struct work_name name = name_of(pool, &work->facts);

	if (filler.lookups_only && name.work_class != WORK_DNS)
		return;
	filler.work_class = name.work_class;
	filler.work = name.text;
	if (work->origin)
		filler.caller = operation_caller(work->origin, &work->operation).stack;
	array_for_each(known, fillers) {
		if (known->work == filler.work && known->caller.frames == filler.caller.frames) {
			known->held_cnt++;
			return;
		}
	}
	*array_push(fillers) = filler;
}

/* `event` has all but what fills the pool. */
static void send_fillers(struct pool_watch *pool, const address_list *running, struct event *event)
{
	filler_list fillers = { 0 };

	array_for_each(address, running) {
		struct pool_work *work = work_at(pool, *address);

		if (work)
			count_filler(pool, work, &fillers, event->full_pool);
	}
	if (!fillers.cnt)
		*array_push(&fillers) = event->full_pool;
	array_for_each(filler, &fillers) {
		event->full_pool = *filler;
		event_send(&pool->options.outlet.sink, event);
	}
	array_free(&fillers);
}

static void look_at_load(struct pool_watch *pool, uint64_t known_ns, bool is_first)
{
	const struct pool_reader *reader = &pool->options.reader;
	struct pool_load load = reader->load(reader->memory);
	address_list queued = { 0 }, running = { 0 };

	if (load.is_full)
		reader->list_queued(reader->memory, &queued);

	uint64_t waited_ns = longest_wait_ns(pool, &queued, known_ns);
	bool is_full = queued.cnt && waited_ns >= pool->options.full_after_ns;

	if (is_full || (is_first && load.thread_cnt))
		reader->list_running(reader->memory, load.thread_cnt, &running);
	array_for_each(address, &running)
		work_at(pool, *address);
	if (is_full) {
		struct event event =
			outlet_event_at(&pool->options.outlet, EVENT_FULL_POOL, known_ns);

		event.full_pool = (struct full_pool_event){
			.duration_ns = MIN(waited_ns, known_ns - pool->told_full_ns),
			.waited_ns = waited_ns,
			.thread_cnt = load.thread_cnt,
			.queued_cnt = (uint32_t)queued.cnt,
			.lookups_only = load.lookups_only,
			.work = "unknown work",
			.held_cnt = 1,
		};
		pool->told_full_ns = known_ns;
		/* Very short work is gone before it is found. The queue holds more of the same. */
		if (!running.cnt)
			*array_push(&running) = queued.items[0];
		send_fillers(pool, &running, &event);
	}
	array_free(&queued);
	array_free(&running);
}

void pool_watch_look(struct pool_watch *pool, uint64_t known_ns, bool last)
{
	if (known_ns < pool->looked_ns + (last ? NS_PER_MS : LOOK_INTERVAL_NS))
		return;
	look_at_load(pool, known_ns, !pool->looked_ns);
	pool->looked_ns = known_ns;
	for (struct pool_work *work = pool->works; work; work = work->hh.next)
		if (!work->is_complete && work->origin &&
		    operation_name_if_old(work->origin, &work->operation, known_ns))
			complete_work(pool, work);
}

void pool_watch_report_open(struct pool_watch *pool, const struct io_origin *origin,
			    uint64_t end_ns)
{
	const struct pool_reader *reader = &pool->options.reader;

	for (const struct pool_work *work = pool->works; work; work = work->hh.next) {
		struct ending ending = { work->ready_ns ?: end_ns, end_ns, work->running_ns };
		struct slow_io_event draft = { .ongoing = !work->ready_ns };

		if (work->origin != origin)
			continue;
		if (draft.ongoing && reader->is_queued(reader->memory, work->facts.address))
			draft.queued_ns = saturating_sub(end_ns, work->operation.start_ns);
		report_if_slow(pool, work, ending, draft);
	}
}
