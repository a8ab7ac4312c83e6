#include "userspace/capture/pending/lookout.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "userspace/capture/pending/handles.h"
#include "userspace/capture/pending/waits.h"

#define LOOPS_MAX 64
#define UNTAKEN_MAX 256
#define LOOK_INTERVAL_NS (250 * NS_PER_MS)
#define LOOK_GAP_MAX_NS (3 * NS_PER_S / 2)
#define WISH_LIFE_NS (2 * NS_PER_S)
/* Until then it remembers where the pools are. */
#define KEEP_NS (600 * NS_PER_S)
/* A later walk finds new pools and other lines. Each rest is twice the one before. */
#define FIRST_WALK_REST_NS (2 * NS_PER_S)
#define WALK_REST_MAX_NS (600 * NS_PER_S)
#define UNUSED_BUDGET_NS (100 * NS_PER_S)
#define WORK_SLICE_NS (5 * NS_PER_MS)
#define PATIENCE_NS (60 * NS_PER_S)

/* One part in so many of a core, for all lookouts together: the agent has one for each process. */
static struct budget {
	uint64_t divisor;
	_Atomic uint64_t paid_ns; /* when the work so far will have been paid for */
} walk_budget = { .divisor = 100 }, look_budget = { .divisor = 50 };

struct wished_loop {
	pid_t pid, tid;
	uint64_t start_ticks;
	enum look_wish wish; /* with `wished_ns`, guarded by the lock; the rest is the thread's */
	uint64_t wished_ns;

	struct watched_process *process;
	struct watched_loop *loop;
	struct wait_reader *reader;
	bool was_walked;
	uint64_t looked_ns, waiters_seen_ns, next_walk_ns, walk_rest_ns;
};

struct lookout {
	pthread_mutex_t lock;
	pthread_cond_t has_news;
	ARRAY_OF(struct wished_loop *) loops; /* only the thread removes one */
	ARRAY_OF(struct pool_look) looks;
	atomic_bool is_stopping;
	bool is_idle; /* no loop has been wished for since the thread last looked */
	bool has_thread;
	pthread_t thread;

	/* The thread's. */
	struct warner silence;
	struct naming naming;
	struct elf_cache *elf_cache;
	uint64_t rested_cpu_ns, deadline_ns;
};

static bool can_afford(const struct budget *budget)
{
	return budget->paid_ns <= clock_now_ns();
}

static void pay(struct budget *budget, uint64_t start_cpu_ns)
{
	budget->paid_ns = MAX(budget->paid_ns, saturating_sub(clock_now_ns(), UNUSED_BUDGET_NS)) +
			  (clock_cpu_ns() - start_cpu_ns) * budget->divisor;
}

static struct timespec as_timespec(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };
}

/* A walk takes half a core. It sleeps, and keeps its priority: a starved reader holds the mmap
 * lock. */
static bool go_on(void *context, uint64_t done_bytes)
{
	struct lookout *lookout = context;

	if (done_bytes && clock_cpu_ns() > lookout->rested_cpu_ns + WORK_SLICE_NS) {
		struct timespec rest = as_timespec(WORK_SLICE_NS);

		nanosleep(&rest, NULL);
		lookout->rested_cpu_ns = clock_cpu_ns();
	}
	return !lookout->is_stopping && clock_now_ns() < lookout->deadline_ns;
}

static void close_loop(struct wished_loop *wished)
{
	wait_reader_free(wished->reader);
	if (wished->loop)
		watched_loop_free(wished->loop);
	if (wished->process)
		watched_process_free(wished->process);
	wished->reader = NULL;
	wished->loop = NULL;
	wished->process = NULL;
	wished->was_walked = false;
}

static bool open_loop(struct lookout *lookout, struct wished_loop *wished)
{
	struct node_process *node;
	struct diag unused;

	if (!node_process_open(wished->pid, lookout->elf_cache, &node, &unused) &&
	    !watched_process_new(node, &lookout->naming, NULL, &wished->process, &unused) &&
	    process_start_ticks(node->process) == wished->start_ticks &&
	    (wished->loop = watched_loop_find(wished->process, wished->tid)) &&
	    !wait_reader_open(wished->loop, (struct v8_pace){ go_on, lookout }, &wished->reader,
			      &unused))
		return true;
	close_loop(wished);
	return false;
}

static void hand_over(struct lookout *lookout, struct wished_loop *wished,
		      struct loop_pending found)
{
	uint64_t now_ns = clock_now_ns(), gap_ns = now_ns - wished->looked_ns;

	wished->looked_ns = now_ns;
	array_for_each(item, &found.items)
		if (item->pool.waiting_cnt)
			wished->waiters_seen_ns = now_ns;
	pthread_mutex_lock(&lookout->lock);
	if (lookout->looks.cnt < UNTAKEN_MAX && wished->wish != WISH_NONE)
		*array_push(&lookout->looks) =
			(struct pool_look){ wished->pid, wished->start_ticks, now_ns,
					    gap_ns <= LOOK_GAP_MAX_NS ? gap_ns : 0, found };
	else
		pending_release(&found);
	pthread_mutex_unlock(&lookout->lock);
}

static void read_loop(struct lookout *lookout, struct wished_loop *wished,
		      enum v8_pending_depth depth)
{
	struct loop_pending found = { .tid = wished->tid };
	struct diag unused;
	/* Once it has exited, its pid may be another's. */
	int err =
		process_alive(loop_process(wished->loop))
			? wait_reader_read(wished->reader, depth, &found, &(bool){ false }, &unused)
			: -ECANCELED;

	if (!err)
		hand_over(lookout, wished, found);
	else if (err == -ESTALE)
		wished->next_walk_ns = 0;
	else if (err != -EAGAIN)
		close_loop(wished);
}

static void walk(struct lookout *lookout, struct wished_loop *wished, enum look_wish wish)
{
	if (wished->reader || open_loop(lookout, wished)) {
		if (wish == WISH_IF_REQUESTS_ARE_OPEN &&
		    !handles_have_open_request(wished->loop, wait_reader_heap(wished->reader))) {
			close_loop(wished);
			return;
		}
		wished->was_walked = true;
		read_loop(lookout, wished, DEPTH_WALK);
	}
	wished->walk_rest_ns =
		MIN(MAX(2 * wished->walk_rest_ns, FIRST_WALK_REST_NS), WALK_REST_MAX_NS);
	wished->next_walk_ns = clock_now_ns() + wished->walk_rest_ns;
}

static void look(struct lookout *lookout, struct wished_loop *wished, enum look_wish wish)
{
	uint64_t start_cpu_ns = clock_cpu_ns();

	lookout->deadline_ns = clock_now_ns() + PATIENCE_NS;
	if (clock_now_ns() >= wished->next_walk_ns && can_afford(&walk_budget)) {
		walk(lookout, wished, wish);
		pay(&walk_budget, start_cpu_ns);
	} else if (wished->was_walked && can_afford(&look_budget)) {
		read_loop(lookout, wished, DEPTH_POOLS);
		pay(&look_budget, start_cpu_ns);
	}
}

/* With the lock, which it lets go of while it works. Returns whether any loop is still wished for.
 */
static bool look_at_all(struct lookout *lookout)
{
	bool is_wanted = false;

	for (size_t i = lookout->loops.cnt; i-- && !lookout->is_stopping;) {
		struct wished_loop *wished = lookout->loops.items[i];
		uint64_t quiet_ns =
			clock_now_ns() - MAX(wished->wished_ns, wished->waiters_seen_ns);
		enum look_wish wish = wished->wish;
		bool is_over = wish == WISH_NONE || quiet_ns > KEEP_NS;

		if (is_over)
			lookout->loops.items[i] = lookout->loops.items[--lookout->loops.cnt];
		/* One glance is enough. */
		if (wish == WISH_IF_REQUESTS_ARE_OPEN) {
			wished->wish = WISH_LOOK;
			wished->wished_ns = saturating_sub(wished->wished_ns, WISH_LIFE_NS);
		}
		pthread_mutex_unlock(&lookout->lock);
		if (is_over) {
			close_loop(wished);
			free(wished);
		} else if (quiet_ns < WISH_LIFE_NS) {
			look(lookout, wished, wish);
			is_wanted = true;
		}
		pthread_mutex_lock(&lookout->lock);
	}
	return is_wanted;
}

static void *keep_looking(void *context)
{
	struct lookout *lookout = context;

	lookout->naming = (struct naming){ .catalog = catalog_new(), .warner = &lookout->silence };
	lookout->elf_cache = elf_cache_new();
	pthread_mutex_lock(&lookout->lock);
	while (!lookout->is_stopping) {
		lookout->is_idle = true;

		bool is_wanted = look_at_all(lookout);
		struct timespec until;

		clock_gettime(CLOCK_MONOTONIC, &until);
		lookout->is_idle &= !is_wanted;
		until = as_timespec(timespec_to_ns(until) +
				    (lookout->is_idle ? KEEP_NS : LOOK_INTERVAL_NS));
		if (!lookout->is_stopping)
			pthread_cond_timedwait(&lookout->has_news, &lookout->lock, &until);
	}
	pthread_mutex_unlock(&lookout->lock);
	return NULL;
}

struct lookout *lookout_new(void)
{
	struct lookout *lookout = must_calloc(1, sizeof(*lookout));
	pthread_condattr_t attributes;

	pthread_mutex_init(&lookout->lock, NULL);
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&lookout->has_news, &attributes);
	pthread_condattr_destroy(&attributes);
	return lookout;
}

void lookout_free(struct lookout *lookout)
{
	pthread_mutex_lock(&lookout->lock);
	lookout->is_stopping = true;
	pthread_cond_signal(&lookout->has_news);
	pthread_mutex_unlock(&lookout->lock);
	if (lookout->has_thread)
		pthread_join(lookout->thread, NULL);
	array_for_each(wished, &lookout->loops) {
		close_loop(*wished);
		free(*wished);
	}
	array_for_each(untaken, &lookout->looks)
		pending_release(&untaken->found);
	array_free(&lookout->loops);
	array_free(&lookout->looks);
	catalog_free(lookout->naming.catalog);
	if (lookout->elf_cache)
		elf_cache_free(lookout->elf_cache);
	pthread_cond_destroy(&lookout->has_news);
	pthread_mutex_destroy(&lookout->lock);
	free(lookout);
}

void lookout_wish(struct lookout *lookout, const struct event *event, enum look_wish wish)
{
	struct wished_loop *wished = NULL;

	pthread_mutex_lock(&lookout->lock);
	array_for_each(known, &lookout->loops)
		if ((*known)->tid == event->tid && (*known)->wish != WISH_NONE)
			wished = *known;
	if (!wished && wish != WISH_NONE && lookout->loops.cnt < LOOPS_MAX) {
		wished = must_new(struct wished_loop, event->pid, event->tid,
				  .start_ticks = event->process_start_ticks);
		*array_push(&lookout->loops) = wished;
	}
	if (wished) {
		wished->wish = wish == WISH_NONE ? wish : MAX(wished->wish, wish);
		wished->wished_ns = clock_now_ns();
		if (!lookout->has_thread)
			lookout->has_thread =
				!pthread_create(&lookout->thread, NULL, keep_looking, lookout);
		if (lookout->is_idle)
			pthread_cond_signal(&lookout->has_news);
		lookout->is_idle = false;
	}
	pthread_mutex_unlock(&lookout->lock);
}

bool lookout_take(struct lookout *lookout, uint64_t until_ns, struct pool_look *out)
{
	__auto_type looks = &lookout->looks;

	pthread_mutex_lock(&lookout->lock);

	bool is_due = looks->cnt && looks->items[0].time_ns <= until_ns;

	if (is_due) {
		*out = looks->items[0];
		memmove(looks->items, looks->items + 1, --looks->cnt * sizeof(*out));
	}
	pthread_mutex_unlock(&lookout->lock);
	return is_due;
}
