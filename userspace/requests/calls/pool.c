/*
 * The records time each piece of work. Whether the pool is full is read from its memory, so that
 * work from before the attach counts too, and a lost record raises no alarm.
 */
#include "userspace/requests/calls/pool.h"

#include <stdio.h>

#include "core/clock.h"
#include "core/hash.h"
#include "userspace/requests/calls/work_names.h"

#define WORKS_MAX 32768
#define OPEN_FILES_MAX 4096
#define POOL_THREADS_MAX 1024
#define LOOK_INTERVAL_NS (50 * NS_PER_MS)
#define UV_FIRST_LOOKUP_ERROR 3000

struct work {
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
	const struct watched_process *process;
	const struct io_limits *limits;
	uint64_t full_after_ns;
	struct pool_memory memory;
	struct work_names *names;
	ARRAY_OF(const struct io_origin *) origins;
	ARRAY_OF(struct pool_thread) threads;
	struct work *works; /* the oldest first */
	struct open_file *files;
	struct work read_job; /* a copy, while its callback may be running; else it has no origin */
	uint64_t read_job_turn;
	uint64_t looked_ns, told_full_ns;
	bool has_overflowed;
};

struct pool_watch *pool_watch_new(const struct watched_process *process,
				  const struct pool_landmarks *landmarks,
				  const struct io_limits *limits, uint64_t full_after_ns)
{
	struct pool_watch *pool = must_copy(
		&(struct pool_watch){ process, limits, full_after_ns,
				      .memory = { .node = process->node, .landmarks = landmarks } },
		sizeof(*pool));

	pool->names = work_names_new(&pool->memory);
	return pool;
}

void pool_watch_free(struct pool_watch *pool)
{
	if (!pool)
		return;
	hash_free_all(pool->works, free);
	hash_free_all(pool->files, free);
	array_free(&pool->threads);
	array_free(&pool->origins);
	work_names_free(pool->names);
	pool_memory_release(&pool->memory);
	free(pool);
}

static struct work *find_work(const struct pool_watch *pool, uint64_t address)
{
	struct work *work;

	HASH_FIND(hh, pool->works, &address, sizeof(address), work);
	return work;
}

static void drop_work(struct pool_watch *pool, struct work *work)
{
	HASH_DEL(pool->works, work);
	free(work);
}

/* Zeroed but for its address; NULL if there are too many. */
static struct work *add_work(struct pool_watch *pool, uint64_t address)
{
	struct work *work = find_work(pool, address);

	if (work)
		drop_work(pool, work);
	if (HASH_COUNT(pool->works) == WORKS_MAX) {
		if (!pool->has_overflowed)
			warner_say(pool->process->naming->warner, WARNING_REQUESTS,
				   "process %d has more than %d pieces of work in its thread pool; "
				   "the later ones are not timed",
				   process_pid(pool->process->node->process), WORKS_MAX);
		pool->has_overflowed = true;
		return NULL;
	}
	work = must_calloc(1, sizeof(*work));
	work->facts.address = address;
	HASH_ADD(hh, pool->works, facts.address, sizeof(address), work);
	return work;
}

void pool_watch_add_origin(struct pool_watch *pool, const struct io_origin *origin)
{
	*array_push(&pool->origins) = origin;
}

void pool_watch_remove_origin(struct pool_watch *pool, const struct io_origin *origin)
{
	for (struct work *work = pool->works; work; work = work->hh.next)
		if (work->origin == origin)
			work->origin = NULL;
	array_for_each(entry, &pool->origins)
		if (*entry == origin)
			*entry = pool->origins.items[--pool->origins.cnt];
}

/* `opener` gave that descriptor. */
static void note_open_file(struct pool_watch *pool, const struct work *opener, int fd,
			   uint64_t inode)
{
	struct open_file *file;

	HASH_FIND_INT(pool->files, &fd, file);
	if (!file && HASH_COUNT(pool->files) < OPEN_FILES_MAX) {
		file = must_copy(&(struct open_file){ .fd = fd }, sizeof(*file));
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
	const struct work *job = &pool->read_job;

	if (job->origin == origin && pool->read_job_turn == record->header.turn &&
	    record->work.inode && record->work.file_type == UV_FS_READ_TYPE)
		note_open_file(pool, job, record->work.fd, record->work.inode);
	pool->read_job.origin = NULL;
}

static void take_queued(struct pool_watch *pool, const struct io_origin *origin,
			const struct work_queued_record *record)
{
	struct work *work = add_work(pool, record->work.address);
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
		work->facts.done = pool->memory.landmarks->done[WORK_KIND_JOB];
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
	struct work *work = find_work(pool, record->address);
	uint64_t free_since_ns = free_thread(pool, record);

	if (work && !work->origin) {
		drop_work(pool, work);
	} else if (work && !work->ready_ns) {
		work->running_ns = MAX(free_since_ns, work->operation.start_ns);
		work->ready_ns = record->header.time_ns;
	}
}

/* As Node names them. */
static const char *lookup_error(int error)
{
	static const char *const names[] = { [1] = "EAI_AGAIN",
					     [3] = "EAI_CANCELED",
					     [4] = "EAI_FAIL",
					     [7] = "ENOTFOUND",
					     [8] = "ENOTFOUND" };
	size_t index = (size_t)error - UV_FIRST_LOOKUP_ERROR;

	return index < ARRAY_SIZE(names) && names[index] ? names[index]
							 : operation_errno_name(error);
}

static const char *error_of(enum work_kind kind, const struct work_done_record *record)
{
	if (record->status)
		return "ECANCELED";
	if (kind == WORK_KIND_FILE && record->file_result < 0)
		return operation_errno_name((int)(0U - (uint32_t)record->file_result));
	if (kind == WORK_KIND_ADDRESS_LOOKUP && record->lookup_result < 0)
		return lookup_error((int)(0U - (uint32_t)record->lookup_result));
	return NULL;
}

/* Other work is computing, and no I/O. `draft` says how it ended. */
static void report_if_slow(struct pool_watch *pool, const struct work *work, struct ending ending,
			   struct slow_io_event draft)
{
	if (!operation_is_slow(work->origin, &work->operation, ending))
		return;

	struct work_name name = work_names_get(pool->names, &work->facts);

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

static void resume_owner(struct pool_watch *pool, const struct work *work, struct ending ending)
{
	const char *what = work_names_get(pool->names, &work->facts).text;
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
	struct work *work = find_work(pool, record->address);

	pool->read_job.origin = NULL;
	if (!work) {
		/* Its callback is no longer that of the work before. */
		operation_resume(origin, &(struct operation){ .start_ns = record->header.time_ns },
				 (struct ending){ 0 }, "the thread pool");
		return;
	}
	if (work->origin == origin) {
		enum work_kind kind = pool_memory_kind(&pool->memory, work->facts.done);
		struct ending ending = { work->ready_ns, record->header.time_ns, work->running_ns };

		if (kind == WORK_KIND_FILE && record->opened_inode)
			note_open_file(pool, work, (int)record->file_result, record->opened_inode);
		if (kind == WORK_KIND_JOB &&
		    text_equals(work_names_get(pool->names, &work->facts).call, "read")) {
			pool->read_job = *work;
			pool->read_job_turn = record->header.turn;
		}
		report_if_slow(pool, work, ending,
			       (struct slow_io_event){ .error = error_of(kind, record) });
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
	else
		take_done(pool, origin, (const void *)record);
}

/* Work that is in the pool, whether or not a record has told of it; NULL if it is gone. */
static struct work *work_at(struct pool_watch *pool, uint64_t address)
{
	struct work *work = find_work(pool, address);
	struct work_facts facts;

	if (work)
		return work->ready_ns ? NULL : work;

	uint64_t loop = pool_memory_describe(&pool->memory, address, &facts);

	work = loop ? add_work(pool, address) : NULL;
	if (!work)
		return NULL;
	work->facts = facts;
	work->was_found = true;
	work->operation.start_ns = clock_now_ns();
	array_for_each(origin, &pool->origins)
		if ((*origin)->loop->node_loop.address == loop)
			work->origin = *origin;
	return work;
}

static void complete_work(struct pool_watch *pool, struct work *work)
{
	if (!work->is_complete && !work->ready_ns)
		work_names_complete(pool->names, &work->facts);
	work->is_complete = true;
}

static uint64_t longest_wait_ns(struct pool_watch *pool, const address_list *queued,
				uint64_t known_ns)
{
	uint64_t oldest_ns = known_ns;

	array_for_each(address, queued) {
		const struct work *work = work_at(pool, *address);

		if (work)
			oldest_ns = MIN(oldest_ns, work->operation.start_ns);
	}
	return saturating_sub(known_ns, MAX(oldest_ns, pool->limits->trusted_since_ns));
}

typedef ARRAY_OF(struct full_pool_event) filler_list;

static void count_filler(struct pool_watch *pool, struct work *work, filler_list *fillers,
			 struct full_pool_event filler)
{
	complete_work(pool, work);

	struct work_name name = work_names_get(pool->names, &work->facts);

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
		struct work *work = work_at(pool, *address);

		if (work)
			count_filler(pool, work, &fillers, event->full_pool);
	}
	if (!fillers.cnt)
		*array_push(&fillers) = event->full_pool;
	array_for_each(filler, &fillers) {
		event->full_pool = *filler;
		event_send(pool->process->sink, event);
	}
	array_free(&fillers);
}

static void look_at_load(struct pool_watch *pool, uint64_t known_ns, bool is_first)
{
	struct pool_load load = pool_memory_load(&pool->memory);
	address_list queued = { 0 }, running = { 0 };

	if (load.is_full)
		pool_memory_list_queued(&pool->memory, &queued);

	uint64_t waited_ns = longest_wait_ns(pool, &queued, known_ns);
	bool is_full = queued.cnt && waited_ns >= pool->full_after_ns;

	if (is_full || (is_first && load.thread_cnt))
		pool_memory_list_running(&pool->memory, load.thread_cnt, &running);
	array_for_each(address, &running)
		work_at(pool, *address);
	if (is_full) {
		struct event event = process_event_at(pool->process, EVENT_FULL_POOL, known_ns);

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
	for (struct work *work = pool->works; work; work = work->hh.next)
		if (!work->is_complete && work->origin &&
		    operation_ripen(work->origin, &work->operation, known_ns))
			complete_work(pool, work);
}

void pool_watch_report_open(struct pool_watch *pool, const struct io_origin *origin,
			    uint64_t end_ns)
{
	for (const struct work *work = pool->works; work; work = work->hh.next) {
		struct ending ending = { work->ready_ns ?: end_ns, end_ns, work->running_ns };
		struct slow_io_event draft = { .ongoing = !work->ready_ns };

		if (work->origin != origin)
			continue;
		if (draft.ongoing && pool_memory_is_queued(&pool->memory, work->facts.address))
			draft.queued_ns = saturating_sub(end_ns, work->operation.start_ns);
		report_if_slow(pool, work, ending, draft);
	}
}
