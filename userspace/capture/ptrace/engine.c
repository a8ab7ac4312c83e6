/*
 * The engine for when BPF is not allowed. Each loop has a watcher: a thread that looks at it every
 * millisecond or two. Naming frames takes longer than that, so it is left to the drain.
 */
#include "userspace/capture/engine.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "userspace/capture/ptrace/observer.h"
#include "userspace/capture/short_slice.h"
#include "userspace/capture/stacks/snapshot.h"

#define RESOLUTION_NS (2 * NS_PER_MS)
#define WATCHER_STACK_SZ (512 * KIB)
#define PAUSE_MIN_NS (200 * NS_PER_US)

struct watcher {
	struct outbox *outbox;
	struct observer *observer;
	pthread_t thread;
	bool running;
	pthread_mutex_t lock; /* guards the rest */
	struct capture_subject subject;
	bool must_stop;
};

struct ptrace_engine {
	struct engine base;
	int wake_fd; /* an eventfd, for the watchers to ask for a drain */
	char *fallback_warning; /* NULL once given */
	ARRAY_OF(struct watcher *) watchers;
};

static struct ptrace_engine *engine_of(struct engine *base)
{
	return (struct ptrace_engine *)base;
}

static void *watch(void *argument)
{
	struct watcher *watcher = argument;

	ask_for_short_slice();
	for (;;) {
		pthread_mutex_lock(&watcher->lock);

		struct capture_subject subject = watcher->subject;
		bool is_last = watcher->must_stop;

		pthread_mutex_unlock(&watcher->lock);

		uint64_t start_ns = clock_now_ns();
		uint64_t period_ns = observer_step(watcher->observer, &subject);
		uint64_t pause_ns = saturating_sub(start_ns + period_ns, clock_now_ns());

		if (!period_ns || is_last)
			break;
		nanosleep(&(struct timespec){ .tv_nsec = (long)MAX(pause_ns, PAUSE_MIN_NS) }, NULL);
	}
	observer_finish(watcher->observer);
	return NULL;
}

static int start_watcher(struct watcher *watcher, struct diag *d)
{
	pthread_attr_t attributes;
	sigset_t all, before;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, WATCHER_STACK_SZ);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int err = pthread_create(&watcher->thread, &attributes, watch, watcher);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	watcher->running = !err;
	return err ? diag_fail(d, -ENOMEM,
			       "cannot start a thread: %s; raise the limit on processes",
			       strerror(err))
		   : 0;
}

static void ask_to_stop(struct watcher *watcher)
{
	pthread_mutex_lock(&watcher->lock);
	watcher->must_stop = true;
	pthread_mutex_unlock(&watcher->lock);
}

static void stop_watcher(struct watcher *watcher)
{
	ask_to_stop(watcher);
	if (watcher->running)
		pthread_join(watcher->thread, NULL);
	watcher->running = false;
}

static void free_watcher(struct watcher *watcher)
{
	stop_watcher(watcher);
	observer_free(watcher->observer);
	outbox_free(watcher->outbox);
	pthread_mutex_destroy(&watcher->lock);
	free(watcher);
}

/* The right to trace is a matter of each target, and is checked as that is added. */
static int open_engine(const struct engine_options *options, struct engine **out, struct diag *d)
{
	struct ptrace_engine engine = {
		.base = { &ptrace_engine, options->threshold_ns, RESOLUTION_NS },
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};

	if (engine.wake_fd < 0)
		return diag_fail(d, -EMFILE, "cannot open an eventfd: %s; raise the limit on files",
				 strerror(errno));
	if (options->fallback_warning)
		engine.fallback_warning = must_strdup(options->fallback_warning);
	*out = must_copy(&engine, sizeof(engine));
	return 0;
}

static void free_engine(struct engine *base)
{
	array_free(&engine_of(base)->watchers);
	free(engine_of(base)->fallback_warning);
	file_close(engine_of(base)->wake_fd);
	free(base);
}

static void add_inputs(const struct engine *base, poll_list *inputs)
{
	poll_list_add(inputs, ((const struct ptrace_engine *)base)->wake_fd);
}

static int add_process(struct engine *base, struct watched_process *process, struct diag *d)
{
	struct ptrace_engine *engine = engine_of(base);
	const struct process *handle = process->node->process;
	/* The startup tracer releases a process as soon as it has been added. */
	int err = process->node->is_at_first_line
			  ? 0
			  : snapshot_refuse_traced(handle, process_pid(handle), d);

	if (!err && engine->fallback_warning) {
		warner_say(process->naming->warner, WARNING_ENGINE, "%s", engine->fallback_warning);
		free(engine->fallback_warning);
		engine->fallback_warning = NULL;
	}
	return err;
}

static int add_loop(struct engine *base, struct watched_loop *loop, struct diag *d)
{
	struct ptrace_engine *engine = engine_of(base);
	struct watcher *watcher = must_calloc(1, sizeof(*watcher));

	pthread_mutex_init(&watcher->lock, NULL);
	watcher->subject = loop->subject;
	watcher->outbox = outbox_new(loop, engine->wake_fd);

	int err = observer_new(loop, base->threshold_ns, watcher->outbox, &watcher->observer, d);

	if (!err)
		err = start_watcher(watcher, d);
	if (err) {
		free_watcher(watcher);
		return err;
	}
	loop->engine_state = watcher;
	*array_push(&engine->watchers) = watcher;
	return 0;
}

static void remove_loop(struct engine *base, struct watched_loop *loop)
{
	struct ptrace_engine *engine = engine_of(base);

	array_for_each(watcher, &engine->watchers)
		if (*watcher == loop->engine_state) {
			*watcher = engine->watchers.items[--engine->watchers.cnt];
			break;
		}
	free_watcher(loop->engine_state);
}

static void update_loop(struct engine *base, struct watched_loop *loop)
{
	struct watcher *watcher = loop->engine_state;

	(void)base;
	pthread_mutex_lock(&watcher->lock);
	watcher->subject = loop->subject;
	pthread_mutex_unlock(&watcher->lock);
}

static void drain(struct engine *base, bool last)
{
	struct ptrace_engine *engine = engine_of(base);
	eventfd_t wake_cnt;

	eventfd_read(engine->wake_fd, &wake_cnt);
	if (last)
		array_for_each(watcher, &engine->watchers)
			ask_to_stop(*watcher);
	array_for_each(watcher, &engine->watchers) {
		if (last)
			stop_watcher(*watcher);
		outbox_deliver((*watcher)->outbox);
	}
}

const struct engine_kind ptrace_engine = {
	.name = "ptrace",
	.flags = ENGINE_TAKES_PROCESSES | ENGINE_USES_PTRACE,
	.limits =
		"no kernel frames, and no word on who held the CPU; GC pauses and short turns are "
		"estimates; a child program is named only while the loop waits for it; on Node 18, "
		"whose libuv counts no iterations, a stall that keeps setting timers may be missed",
	.open = open_engine,
	.free = free_engine,
	.add_process = add_process,
	.add_loop = add_loop,
	.remove_loop = remove_loop,
	.update_loop = update_loop,
	.add_inputs = add_inputs,
	.drain = drain,
};
