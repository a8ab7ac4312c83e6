/* Turns events into the series of each process, and hands each full block of them to the trials. */
#include "userspace/analysis/resonance/resonance.h"

#include "core/hash.h"
#include "core/throttling.h"
#include "userspace/analysis/resonance/resonance_trial.h"

/* Each takes under 1 MB. One that has exited gives up its place only if another needs it. */
#define SUBJECTS_MAX 32
#define THREADS_MAX 1024
#define PAUSES_MAX 8192 /* of a kind, in a block */
#define RESONANCES_MAX 16
#define BLOCK_MIN_NS NS_PER_S
/* A longer gap between two readings says too little about when the counter moved. */
#define READING_GAP_MAX_NS (1500 * NS_PER_MS)
/* A counter bursts while it moves this much faster than it does on average in its block. */
#define BURST_FACTOR 1.5
/* What bounds the cost of a replay: so many episodes of a block are looked at, and later fewer. */
#define EPISODES_PER_BLOCK_MAX 512
#define EPISODES_PER_BLOCK_MIN 8
#define EPISODES_EARLY_CNT 4096

typedef ARRAY_OF(struct episode) episode_list;

/* The previous reading of a thread, or of the cgroup (tid 0). */
struct meter {
	UT_hash_handle hh;
	pid_t tid;
	uint64_t time_ns;
	uint64_t cpu_ns, written_bytes;
	struct throttle_meter throttle;
};

struct lead {
	struct binned_series amounts; /* of a counter */
	episode_list episodes;
	uint64_t looked_at_cnt;
	struct trial *trials[FOLLOWER_CNT]; /* NULL before the first episode */
};

struct loop_callback {
	uint64_t turn;
	uint32_t job;
};

/* One process. */
struct subject {
	pid_t pid;
	bool exited;
	uint64_t block_start_ns;
	struct loop_callback collecting; /* the latest that a collection was seen in */
	uint64_t collecting_ns; /* when */
	struct meter *meters;
	struct lead leads[LEADER_CNT];
	struct binned_series followers[FOLLOWER_CNT];
	struct binned_series load;
};

struct resonator {
	ARRAY_OF(struct subject) subjects;
	struct series_ring followers[FOLLOWER_CNT], load; /* of the block in hand */
};

struct resonator *resonator_new(void)
{
	return must_calloc(1, sizeof(struct resonator));
}

/* Resets a process, but keeps its pid and meters. */
static void clear_subject(struct subject *subject)
{
	for (struct lead *lead = subject->leads; lead < subject->leads + LEADER_CNT; lead++) {
		series_release(&lead->amounts);
		array_free(&lead->episodes);
		for (size_t i = 0; i < FOLLOWER_CNT; i++)
			free(lead->trials[i]);
		*lead = (struct lead){ 0 };
	}
	for (size_t i = 0; i < FOLLOWER_CNT; i++)
		series_release(&subject->followers[i]);
	series_release(&subject->load);
}

static void release_subject(struct subject *subject)
{
	clear_subject(subject);
	hash_free_all(subject->meters, free);
}

void resonator_free(struct resonator *resonator)
{
	if (!resonator)
		return;
	release_all(&resonator->subjects, release_subject);
	free(resonator);
}

static void find_bursts(struct lead *lead, uint64_t floor_per_s, size_t bin_cnt)
{
	const float *bins = lead->amounts.bins;
	double level = MAX(BURST_FACTOR * series_total(&lead->amounts, bin_cnt) / (double)bin_cnt,
			   (double)floor_per_s * SERIES_BIN_NS / NS_PER_S);

	for (size_t bin = 0; bins && bin < bin_cnt; bin++) {
		size_t first = bin;

		while (bin < bin_cnt && bins[bin] >= level)
			bin++;
		if (bin > first && (bin - first) * SERIES_BIN_NS <= TRIAL_LEADER_MAX_NS)
			*array_push(&lead->episodes) =
				(struct episode){ .start_ns = first * SERIES_BIN_NS,
						  .end_ns = bin * SERIES_BIN_NS };
	}
}

static void try_lead(const struct resonator *resonator, struct lead *lead,
		     const struct leader_kind *kind)
{
	struct trial_block block = { .load = &resonator->load };
	size_t bin_cnt = block.load->bin_cnt;
	size_t limit = lead->looked_at_cnt < EPISODES_EARLY_CNT ? EPISODES_PER_BLOCK_MAX
								: EPISODES_PER_BLOCK_MIN;

	if (kind->burst_floor)
		find_bursts(lead, kind->burst_floor, bin_cnt);
	block.episodes = lead->episodes.items;
	while (block.episode_cnt < lead->episodes.cnt &&
	       block.episodes[block.episode_cnt].start_ns < bin_cnt * SERIES_BIN_NS)
		block.episode_cnt++;
	block.stride = MAX(howmany(block.episode_cnt, limit), 1);
	lead->looked_at_cnt += block.episode_cnt / block.stride;
	for (size_t i = 0; i < FOLLOWER_CNT && lead->looked_at_cnt; i++) {
		if (!(kind->followers & 1U << i))
			continue;
		if (!lead->trials[i])
			lead->trials[i] = trial_new();
		block.follower = &resonator->followers[i];
		block.follower_bit = 1U << i;
		trial_add(lead->trials[i], &block);
	}
}

static void advance_lead(struct lead *lead)
{
	size_t kept = 0;

	array_for_each(episode, &lead->episodes) {
		if (episode->start_ns < SERIES_BLOCK_NS)
			continue;
		episode->start_ns -= SERIES_BLOCK_NS;
		episode->end_ns -= SERIES_BLOCK_NS;
		lead->episodes.items[kept++] = *episode;
	}
	lead->episodes.cnt = kept;
	series_advance(&lead->amounts);
}

static void close_block(struct resonator *resonator, struct subject *subject, uint64_t length_ns)
{
	size_t bin_cnt = length_ns / SERIES_BIN_NS;

	ring_fill(&resonator->load, &subject->load, bin_cnt);
	for (size_t i = 0; i < FOLLOWER_CNT; i++)
		ring_fill(&resonator->followers[i], &subject->followers[i], bin_cnt);
	for (size_t i = 0; i < LEADER_CNT; i++) {
		try_lead(resonator, &subject->leads[i], &leader_kinds[i]);
		advance_lead(&subject->leads[i]);
	}
	for (size_t i = 0; i < FOLLOWER_CNT; i++)
		series_advance(&subject->followers[i]);
	series_advance(&subject->load);
	subject->block_start_ns += SERIES_BLOCK_NS;
}

/* Closes the current block and its slack, as far as they lie before `end_ns`. */
static void close_blocks(struct resonator *resonator, struct subject *subject, uint64_t end_ns)
{
	for (int i = 0; i < 2 && saturating_sub(end_ns, subject->block_start_ns) >= BLOCK_MIN_NS;
	     i++)
		close_block(resonator, subject,
			    MIN(end_ns - subject->block_start_ns,
				i ? SERIES_SLACK_NS : SERIES_BLOCK_NS));
}

/* The running process with this pid, with room in its block for `time_ns`; or NULL. */
static struct subject *subject_at(struct resonator *resonator, pid_t pid, uint64_t time_ns)
{
	array_for_each(subject, &resonator->subjects) {
		if (subject->pid != pid || subject->exited)
			continue;

		uint64_t age_ns = saturating_sub(time_ns, subject->block_start_ns);

		if (age_ns >= 2 * SERIES_BLOCK_NS) {
			/* A gap in a recording. */
			close_blocks(resonator, subject, time_ns);
			subject->block_start_ns = time_ns;
		} else if (age_ns >= SERIES_BLOCK_NS + SERIES_SLACK_NS) {
			close_block(resonator, subject, SERIES_BLOCK_NS);
		}
		return subject;
	}
	return NULL;
}

static void add_amount(const struct subject *subject, struct binned_series *series, uint64_t end_ns,
		       uint64_t length_ns, uint64_t amount)
{
	series_add(series, saturating_sub(end_ns, subject->block_start_ns), length_ns, amount);
}

static void add_time(const struct subject *subject, struct binned_series *series, uint64_t end_ns,
		     uint64_t duration_ns)
{
	add_amount(subject, series, end_ns, duration_ns, duration_ns);
}

/* A minor fault: no cause of a stall, yet time lost. Interrupts run on the thread's time too. */
static bool handles_page_fault(struct stack stack)
{
	for (size_t i = 0; i < stack.cnt && stack.frames[i]->kind == FRAME_KERNEL; i++)
		if (strstr(stack.frames[i]->name, "page_fault"))
			return true;
	return false;
}

/* FOLLOWER_CNT for time that is not lost. */
static enum follower follower_of(const struct time_piece *piece, const struct activity *activity)
{
	if (piece->cause == CAUSE_PAGING)
		return FOLLOWER_PAGE_FAULTS;
	switch (piece->part) {
	case PART_KERNEL:
		return handles_page_fault(activity->stack) ? FOLLOWER_PAGE_FAULTS : FOLLOWER_CNT;
	case PART_IO_WAIT:
		return FOLLOWER_IO_WAIT;
	case PART_LOCK_WAIT:
		return FOLLOWER_LOCK_WAIT;
	case PART_RUN_QUEUE:
		return FOLLOWER_RUN_QUEUE;
	case PART_THROTTLED:
		return FOLLOWER_THROTTLED;
	default:
		return FOLLOWER_CNT;
	}
}

static void note_same_callback(struct subject *subject, enum follower follower)
{
	for (enum leader leader = LEADER_GC; leader <= LEADER_FULL_GC; leader++) {
		episode_list *pauses = &subject->leads[leader].episodes;
		struct episode *latest = pauses->cnt ? &pauses->items[pauses->cnt - 1] : NULL;

		if (latest &&
		    subject->block_start_ns + latest->start_ns <= subject->collecting_ns &&
		    subject->block_start_ns + latest->end_ns >= subject->collecting_ns)
			latest->in_same_callback |= 1U << follower;
	}
}

void resonator_add_piece(struct resonator *resonator, const struct event *event,
			 const struct time_piece *piece, uint64_t duration_ns)
{
	struct subject *subject =
		event->tid == event->pid ? subject_at(resonator, event->pid, event->time_ns) : NULL;

	if (!subject)
		return;

	bool is_sample = event->kind == EVENT_SAMPLE;
	const struct activity *activity =
		is_sample ? &event->sample.activity : &event->wait.activity;
	struct loop_callback callback = { is_sample ? event->sample.turn : event->wait.turn,
					  activity->job };
	enum follower follower = follower_of(piece, activity);

	/* What a collection waits for is a part of it, and does not follow it. */
	if (piece->in_gc) {
		subject->collecting = callback;
		subject->collecting_ns = event->time_ns;
	} else if (follower != FOLLOWER_CNT) {
		add_time(subject, &subject->followers[follower], event->time_ns, duration_ns);
		if (callback.job > JOB_NONE && callback.job == subject->collecting.job &&
		    callback.turn == subject->collecting.turn)
			note_same_callback(subject, follower);
	} else if (piece->part == PART_JS || piece->part == PART_NATIVE) {
		add_time(subject, &subject->load, event->time_ns, duration_ns);
	}
}

static void add_episode(episode_list *episodes, struct episode episode)
{
	if (episodes->cnt < PAUSES_MAX &&
	    (!episodes->cnt || episodes->items[episodes->cnt - 1].start_ns <= episode.start_ns))
		*array_push(episodes) = episode;
}

void resonator_add_pause(struct resonator *resonator, const struct loop_id *loop,
			 const struct gc_pause *pause)
{
	struct subject *subject =
		loop->role == LOOP_MAIN ? subject_at(resonator, loop->pid, pause->start_ns) : NULL;

	if (!subject || pause->start_ns < subject->block_start_ns ||
	    pause->duration_ns > TRIAL_LEADER_MAX_NS)
		return;

	uint64_t start_ns = pause->start_ns - subject->block_start_ns;
	struct episode episode = { .start_ns = start_ns, .end_ns = start_ns + pause->duration_ns };

	add_episode(&subject->leads[LEADER_GC].episodes, episode);
	if (pause->kind == GC_MARK_COMPACT)
		add_episode(&subject->leads[LEADER_FULL_GC].episodes, episode);
}

static struct meter *meter_of(struct subject *subject, pid_t tid)
{
	struct meter *meter;

	HASH_FIND_INT(subject->meters, &tid, meter);
	if (meter)
		return meter;
	/* Threads come and go. Those still there lose one reading. */
	if (HASH_COUNT(subject->meters) == THREADS_MAX)
		hash_free_all(subject->meters, free);
	meter = must_calloc(1, sizeof(*meter));
	meter->tid = tid;
	HASH_ADD_INT(subject->meters, tid, meter);
	return meter;
}

/* `cpu` and `writes` are the leaders that a thread adds to; LEADER_CNT for none. */
static void add_reading(struct subject *subject, const struct event *event, enum leader cpu,
			enum leader writes)
{
	const struct counter_event *now = &event->counter;
	struct meter *before = meter_of(subject, event->tid);
	uint64_t gap_ns = saturating_sub(event->time_ns, before->time_ns), held_ns;

	throttle_meter_read(&before->throttle, event, &held_ns);
	if (before->time_ns && gap_ns <= READING_GAP_MAX_NS) {
		if (cpu != LEADER_CNT)
			add_amount(subject, &subject->leads[cpu].amounts, event->time_ns, gap_ns,
				   saturating_sub(now->cpu_ns, before->cpu_ns));
		if (writes != LEADER_CNT)
			add_amount(subject, &subject->leads[writes].amounts, event->time_ns, gap_ns,
				   saturating_sub(now->written_bytes, before->written_bytes));
		add_amount(subject, &subject->followers[FOLLOWER_CGROUP_THROTTLED], event->time_ns,
			   gap_ns, held_ns);
	}
	before->time_ns = event->time_ns;
	before->cpu_ns = now->cpu_ns;
	before->written_bytes = now->written_bytes;
}

static void accept_counter(struct subject *subject, const struct event *event)
{
	if (event->counter.source == SOURCE_CGROUP)
		add_reading(subject, event, LEADER_CNT, LEADER_CNT);
	else if (event->counter.role == THREAD_WORKER)
		add_reading(subject, event, LEADER_WORKER_CPU, LEADER_WORKER_WRITES);
	else if (event->counter.role == THREAD_POOL)
		add_reading(subject, event, LEADER_POOL_CPU, LEADER_POOL_WRITES);
	else if (event->counter.role == THREAD_V8_HELPER)
		add_reading(subject, event, LEADER_HELPER_CPU, LEADER_CNT);
}

static void accept_wake_delay(struct subject *subject, const struct event *event)
{
	const struct wake_delay_event *delay = &event->wake_delay;

	add_amount(subject, &subject->followers[FOLLOWER_THROTTLED], event->time_ns,
		   delay->duration_ns, delay->throttled_ns);
	add_amount(subject, &subject->followers[FOLLOWER_RUN_QUEUE], event->time_ns,
		   delay->duration_ns, saturating_sub(delay->duration_ns, delay->throttled_ns));
}

static void add_subject(struct resonator *resonator, const struct event *event)
{
	struct subject subject = { .pid = event->pid, .block_start_ns = event->time_ns };

	if (resonator->subjects.cnt < SUBJECTS_MAX) {
		*array_push(&resonator->subjects) = subject;
		return;
	}
	array_for_each(old, &resonator->subjects) {
		if (old->exited) {
			release_subject(old);
			*old = subject;
			return;
		}
	}
}

void resonator_accept(struct resonator *resonator, const struct event *event)
{
	if (event->kind != EVENT_COUNTER && event->kind != EVENT_WAKE_DELAY &&
	    event->kind != EVENT_PROCESS && event->kind != EVENT_PROCESS_EXIT)
		return;

	struct subject *subject = subject_at(resonator, event->pid, event->time_ns);

	if (!subject) {
		if (event->kind == EVENT_PROCESS)
			add_subject(resonator, event);
	} else if (event->kind == EVENT_COUNTER) {
		accept_counter(subject, event);
	} else if (event->kind == EVENT_WAKE_DELAY && event->tid == event->pid) {
		accept_wake_delay(subject, event);
	} else if (event->kind == EVENT_PROCESS_EXIT) {
		close_blocks(resonator, subject, event->time_ns);
		subject->exited = true;
	}
}

static void count_tests(const struct subject *subject, struct trial_family *family)
{
	bool locked[LEADER_CNT][FOLLOWER_CNT] = { 0 };

	for (enum leader leader = 0; leader < LEADER_CNT; leader++) {
		for (enum follower follower = 0; follower < FOLLOWER_CNT; follower++) {
			const struct trial *trial = subject->leads[leader].trials[follower];
			bool *counted =
				&locked[first_leader_like(leader)][first_follower_like(follower)];

			if (!trial || !trial_is_test(trial))
				continue;
			family->test_cnt++;
			if (!*counted && trial_is_locked(trial)) {
				*counted = true;
				family->locked_cnt++;
			}
		}
	}
}

static void keep_clearer(struct report *report, const struct resonance *found)
{
	array_for_each(kept, &report->resonances) {
		if (kept->pid == found->pid &&
		    first_leader_like(kept->leader) == first_leader_like(found->leader) &&
		    first_follower_like(kept->follower) == first_follower_like(found->follower)) {
			if (found->p_value < kept->p_value)
				*kept = *found;
			return;
		}
	}
	*array_push(&report->resonances) = *found;
}

static void judge_subject(const struct subject *subject, struct trial_family family,
			  struct report *report)
{
	for (enum leader leader = 0; leader < LEADER_CNT; leader++) {
		for (enum follower follower = 0; follower < FOLLOWER_CNT; follower++) {
			const struct trial *trial = subject->leads[leader].trials[follower];
			struct resonance found = { .pid = subject->pid,
						   .leader = leader,
						   .follower = follower };

			if (trial && trial_is_test(trial) && trial_judge(trial, family, &found))
				keep_clearer(report, &found);
		}
	}
}

static uint64_t time_lost_ns(const struct resonance *resonance)
{
	return (resonance->observed_ns - resonance->expected_ns) * resonance->leader_cnt;
}

static int costliest_first(const void *a, const void *b)
{
	return COMPARE(time_lost_ns(b), time_lost_ns(a));
}

void resonator_report(struct resonator *resonator, uint64_t end_ns, struct report *report)
{
	struct trial_family family = { 0 };

	array_for_each(subject, &resonator->subjects) {
		if (!subject->exited)
			close_blocks(resonator, subject, end_ns);
		count_tests(subject, &family);
	}
	array_for_each(subject, &resonator->subjects) {
		judge_subject(subject, family, report);
		clear_subject(subject);
		subject->block_start_ns = end_ns;
	}
	array_sort(&report->resonances, costliest_first);
	report->omitted.resonances = saturating_sub(report->resonances.cnt, RESONANCES_MAX);
	report->resonances.cnt -= report->omitted.resonances;
}
