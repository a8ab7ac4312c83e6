#include "userspace/capture/ebpf/watcher.h"

#include <errno.h>
#include <pthread.h>

#include "core/clock.h"
#include "symbols/libuv/loop.h"
#include "userspace/capture/short_slice.h"
#include "userspace/capture/stacks/snapshot.h"

/* Any wait that alone makes a stall is seen twice at least. */
#define LOOKS_PER_THRESHOLD 3
#define LOOK_PERIOD_MAX_NS (100 * NS_PER_MS)
#define ROUND_NS (250 * NS_PER_MS)
/* Attaching them again within some 50 ms of their removal waits for the kernel. */
#define HOLD_NS (2 * NS_PER_S)
/* Sleeps within turns need their stacks from half the shares that make an advisory. */
#define SLEEP_SHARE_OF_TIME 400
#define SLEEP_SHARE_OF_TURNS 40
#define SLEEP_MIN_NS (100 * NS_PER_US)
/* A loop that has stalled in this many rounds running is no healthy one, and hooks spare the looks.
 */
#define STALLED_ROUNDS_MIN 8

struct watched_slot {
	const struct watched_loop *loop;
	volatile struct thread_slot *slot;
	bool times_its_polls;
	uint64_t slept_ns, idle_ns; /* at the last round */
	bool has_stalled; /* since then */
	unsigned int stalled_round_cnt;
};

struct watcher {
	struct program *program;
	struct job_thread *jobs;
	uint64_t threshold_ns, period_ns;
	pthread_t thread;
	pthread_mutex_t lock; /* guards the rest, and the program's looks and scheduler hooks */
	pthread_cond_t woken;
	bool running;
	uint64_t next_look_ns, round_ns, hold_until_ns;
	ARRAY_OF(struct watched_slot) slots;
};

static bool read_loop(const struct watched_loop *loop, struct loop_reading *out)
{
	const struct node_process *node = loop->owner->node;
	struct poll_times times;
	uint64_t count = 0;

	if (!loop_read_poll_times(node->process, loop->node_loop.fields_address, &times,
				  loop->node_loop.count_address ? &count : NULL))
		return false;
	*out = (struct loop_reading){ count, 0, times.idle_ns,
				      node_loop_time_ns(node, &loop->node_loop) };
	if (times.entry_ns)
		out->poll_entry_ns = times.entry_ns - (uint64_t)node->clock_offset_ns;
	return true;
}

static void send_sleeper(struct watcher *watcher, const struct watched_slot *watched,
			 const struct capture_subject *subject)
{
	struct look *look = program_look(watcher->program);
	struct capture *capture = &look->stack.capture;
	struct job_copy job;

	memset(capture, 0, offsetof(struct capture, payload));
	capture->registers = look->facts.registers;
	capture->call.number = look->facts.syscall_number;
	memcpy(capture->call.arguments, look->facts.syscall_arguments,
	       sizeof(capture->call.arguments));
	still_thread_capture(loop_process(watched->loop), subject, capture, &job);
	job_thread_search(watcher->jobs, look->index, &job);
	program_run(watcher->program, LOOK_SEND_SLEEPER);
}

/* Returns whether the thread sleeps within a turn, for a reason of the application's. */
static bool sight(struct watcher *watcher, const struct watched_slot *watched, uint64_t arrival_cnt)
{
	struct look *look = program_look(watcher->program);
	struct capture_subject subject = watched->slot->settings.subject;

	if (!read_loop(watched->loop, &look->loop))
		return false;
	/* A poll that JavaScript waits in is a part of the turn. */
	if (look->loop.poll_entry_ns && subject.isolate &&
	    process_read_word(loop_process(watched->loop),
			      subject.isolate + subject.v8.js_entry_sp))
		look->loop.poll_entry_ns = 0;
	look->index = watched->slot->index;
	look->arrival_cnt = arrival_cnt;
	if (!program_run(watcher->program, LOOK_SIGHT_WAITING))
		return false;
	send_sleeper(watcher, watched, &subject);
	return look->stack.capture.vm_state != V8_STATE_GC;
}

/* Returns whether any sleeps so. */
static bool sight_all(struct watcher *watcher)
{
	struct look *look = program_look(watcher->program);
	bool any_sleeps = false;

	for (size_t first = 0; first < watcher->slots.cnt; first += LOOK_BATCH_CNT) {
		const struct watched_slot *batch = &watcher->slots.items[first];

		look->cnt = (uint32_t)MIN(watcher->slots.cnt - first, LOOK_BATCH_CNT);
		for (uint32_t i = 0; i < look->cnt; i++)
			look->indexes[i] = batch[i].slot->index;

		uint32_t found = program_run(watcher->program, LOOK_FIND_WAITING);

		for (uint32_t i = 0; i < look->cnt; i++)
			if (found >> i & 1)
				any_sleeps |= sight(watcher, &batch[i], look->arrival_cnts[i]);
	}
	return any_sleeps;
}

static bool waits_notably(const struct watcher *watcher, volatile struct thread_slot *slot,
			  uint64_t now_ns)
{
	uint64_t since_ns = slot->turn ? slot->off_since_ns : slot->runnable_since_ns;
	uint64_t before_ns = slot->turn ? slot->totals.waited_ns : 0;

	if (slot->had_notable_wait) {
		slot->had_notable_wait = 0;
		return true;
	}
	return slot->phase == PHASE_OFF_CPU && since_ns &&
	       now_ns + before_ns >= since_ns + NOTABLE_WAIT_NS(watcher->threshold_ns);
}

static bool sleeps_often(struct watched_slot *watched, uint64_t elapsed_ns, uint64_t now_ns)
{
	uint64_t slept_ns = watched->slot->slept_ns - watched->slept_ns;
	uint64_t idle_ns = saturating_sub(slot_idle_ns(watched->slot, now_ns), watched->idle_ns);

	watched->slept_ns += slept_ns;
	watched->idle_ns += idle_ns;
	return slept_ns >= SLEEP_MIN_NS &&
	       (slept_ns * SLEEP_SHARE_OF_TIME >= elapsed_ns ||
		slept_ns * SLEEP_SHARE_OF_TURNS >= saturating_sub(elapsed_ns, idle_ns));
}

static bool is_stalled(const struct watcher *watcher, volatile struct thread_slot *slot,
		       uint64_t now_ns)
{
	return slot->turn && slot->phase != PHASE_GONE &&
	       now_ns >= slot->totals.start_ns + watcher->threshold_ns;
}

/* While the hooks are on there is one look a round, which misses some stalls. */
static bool keeps_stalling(const struct watcher *watcher, struct watched_slot *watched)
{
	bool has_stalled = watched->has_stalled;

	watched->has_stalled = false;
	if (has_stalled)
		watched->stalled_round_cnt++;
	else if (!program_hook_epoch(watcher->program))
		watched->stalled_round_cnt = 0;
	return has_stalled && watched->stalled_round_cnt >= STALLED_ROUNDS_MIN;
}

/* Counters tell nothing without a first reading. */
static bool can_go_unhooked(const struct watched_slot *watched)
{
	return watched->slot->phase == PHASE_GONE ||
	       (watched->times_its_polls && watched->slot->seen.arrival_cnt);
}

static void look_once(struct watcher *watcher)
{
	bool needs_hooks = sight_all(watcher), may_unhook = true;
	uint64_t now_ns = clock_now_ns(), elapsed_ns = now_ns - watcher->round_ns;

	array_for_each(watched, &watcher->slots) {
		needs_hooks |= waits_notably(watcher, watched->slot, now_ns);
		watched->has_stalled |= is_stalled(watcher, watched->slot, now_ns);
		if (elapsed_ns < ROUND_NS)
			continue;
		needs_hooks |= keeps_stalling(watcher, watched);
		needs_hooks |= sleeps_often(watched, elapsed_ns, now_ns);
		may_unhook &= can_go_unhooked(watched);
	}
	if (needs_hooks)
		watcher->hold_until_ns = now_ns + HOLD_NS;
	/* If they cannot be attached, the looks go on, and the next tries again. */
	if (needs_hooks && !program_hook_epoch(watcher->program) &&
	    !program_hook_scheduler(watcher->program))
		sight_all(watcher);
	if (elapsed_ns >= ROUND_NS) {
		watcher->round_ns = now_ns;
		if (may_unhook && now_ns >= watcher->hold_until_ns)
			program_unhook_scheduler(watcher->program);
	}

	bool all_hooked = true;

	for (size_t i = 0; all_hooked && i < watcher->slots.cnt; i++)
		all_hooked = program_has_hooked(watcher->program, watcher->slots.items[i].slot);
	watcher->next_look_ns = now_ns + (all_hooked ? ROUND_NS : watcher->period_ns);
}

static void *watch(void *context)
{
	struct watcher *watcher = context;

	ask_for_short_slice();
	pthread_mutex_lock(&watcher->lock);
	while (watcher->running) {
		if (clock_now_ns() >= watcher->next_look_ns)
			look_once(watcher);

		struct timespec until = { (time_t)(watcher->next_look_ns / NS_PER_S),
					  (long)(watcher->next_look_ns % NS_PER_S) };

		pthread_cond_clockwait(&watcher->woken, &watcher->lock, CLOCK_MONOTONIC, &until);
	}
	pthread_mutex_unlock(&watcher->lock);
	return NULL;
}

int watcher_start(struct program *program, struct job_thread *jobs, uint64_t threshold_ns,
		  struct watcher **out, struct diag *d)
{
	struct watcher *watcher = must_new(
		struct watcher, .program = program, .jobs = jobs, .threshold_ns = threshold_ns,
		.period_ns = MIN(threshold_ns / LOOKS_PER_THRESHOLD, LOOK_PERIOD_MAX_NS),
		.lock = PTHREAD_MUTEX_INITIALIZER, .woken = PTHREAD_COND_INITIALIZER,
		.running = program_may_unhook(program), .round_ns = clock_now_ns());
	int err = watcher->running ? pthread_create(&watcher->thread, NULL, watch, watcher) : 0;

	if (err) {
		free(watcher);
		return diag_fail(d, -err,
				 "cannot start the watching thread: %s; raise this shell's limit "
				 "on threads",
				 strerror(err));
	}
	*out = watcher;
	return 0;
}

void watcher_stop(struct watcher *watcher)
{
	if (!watcher)
		return;
	if (watcher->running) {
		pthread_mutex_lock(&watcher->lock);
		watcher->running = false;
		pthread_cond_signal(&watcher->woken);
		pthread_mutex_unlock(&watcher->lock);
		pthread_join(watcher->thread, NULL);
	}
	array_free(&watcher->slots);
	free(watcher);
}

int watcher_add(struct watcher *watcher, const struct watched_loop *loop, uint32_t index)
{
	struct watched_slot watched = {
		.loop = loop,
		.slot = program_slot(watcher->program, index),
		.times_its_polls =
			loop_times_its_polls(loop_process(loop), loop->node_loop.fields_address),
	};

	pthread_mutex_lock(&watcher->lock);

	/* Without the probes, or where it is held at its first line, its first turn needs them. */
	bool needs_hooks = !watched.times_its_polls || watched.slot->settings.polls_unprobed ||
			   watched.slot->phase != PHASE_UNSEEN;
	int err = needs_hooks ? program_hook_scheduler(watcher->program) : 0;

	watched.slot->hook_epoch = program_hook_epoch(watcher->program);
	*array_push(&watcher->slots) = watched;
	watcher->next_look_ns = 0;
	pthread_cond_signal(&watcher->woken);
	pthread_mutex_unlock(&watcher->lock);
	return err;
}

void watcher_remove(struct watcher *watcher, uint32_t index)
{
	pthread_mutex_lock(&watcher->lock);
	array_for_each(watched, &watcher->slots)
		if (watched->slot->index == index)
			*watched = watcher->slots.items[--watcher->slots.cnt];
	pthread_mutex_unlock(&watcher->lock);
}

void watcher_catch_up(struct watcher *watcher)
{
	pthread_mutex_lock(&watcher->lock);
	if (watcher->running && clock_now_ns() >= watcher->next_look_ns + watcher->period_ns)
		look_once(watcher);
	pthread_mutex_unlock(&watcher->lock);
}
