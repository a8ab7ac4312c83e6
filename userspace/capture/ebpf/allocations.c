#include "userspace/capture/ebpf/allocations.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "bpf/allocation_state.h"
#include "symbols/v8/heap/heap_sites.h"
#include "userspace/capture/ebpf/probes.h"

#define STATES_SZ (ALLOCATION_STATE_CNT * sizeof(struct allocation_state))
#define STACK_FRAMES_MAX 48
#define FIRST_BYTES_PER_SAMPLE (256 * KIB)
#define BYTES_PER_SAMPLE_MIN (64 * KIB)
#define SAMPLES_PER_DRAIN_MAX 100
#define RATE_WINDOW_NS (90 * NS_PER_MS)

/*
 * A hit costs the target about 2.3 µs. A loop may spend this many at once, and earns them back at
 * this rate. Once they are spent, its process goes without probes until all are earned back.
 */
#define HIT_BUDGET UINT64_C(8000)
#define HITS_EARNED_PER_S 1000
#define REST_NS (HIT_BUDGET / HITS_EARNED_PER_S * NS_PER_S)
/* Sampling that the budget cuts short takes up to this many times the samples a second. */
#define HASTE_MAX 4
/* Beyond these rates, any probe but the first is taken away. A minor one sees few of the bytes. */
#define MINOR_HITS_PER_S_MAX 2000
#define HITS_PER_S_MAX 15000
#define MINOR_DIVISOR 10

static const struct {
	enum probe_handler handler;
	enum allocation_kind kind;
	uint64_t samples_per_s;
} allocators[ALLOCATOR_CNT] = {
	[ALLOCATOR_YOUNG] = { PROBE_YOUNG_AREA, ALLOCATION_YOUNG, 150 },
	[ALLOCATOR_OLD] = { PROBE_OLD_AREA, ALLOCATION_OLD, 30 },
	[ALLOCATOR_LARGE] = { PROBE_LARGE_OBJECT, ALLOCATION_LARGE, 30 },
	[ALLOCATOR_BUFFER] = { PROBE_BUFFER, ALLOCATION_BUFFER, 30 },
};

/* The probes that a process's loops share. */
struct probed_process {
	struct hook allocators[ALLOCATOR_CNT], collected;
	bool large_size_is_third_argument;
	size_t loop_cnt;
};

/* A young sample whose object is being followed. */
struct young_sample {
	uint64_t number; /* 0: none */
	uint64_t bytes;
	size_t frame_cnt;
	const struct frame *frames[STACK_FRAMES_MAX];
};

struct sampled_loop {
	const struct watched_loop *watched;
	uint32_t kernel_tid;
	bool is_refused; /* its build cannot be probed */
	uint64_t rests_until_ns;

	struct probed_process *process; /* NULL while it is not sampled, and the rest unset */
	uint32_t index;
	uint64_t window_start_ns, hits_left, untested_bytes;
	uint64_t others_hit_cnts[ALLOCATOR_CNT]; /* as the window started */
	struct young_sample *young; /* by the places of the followed objects */
};

struct allocation_sampler {
	struct program *program;
	struct allocation_maps maps;
	struct allocation_state *states; /* NULL until the program is loaded */
	struct ring_buffer *samples;
	bool has_failed;
	ARRAY_OF(struct sampled_loop *) loops;
	struct sampled_loop *by_index[ALLOCATING_LOOP_CNT];
};

struct allocation_sampler *allocation_sampler_new(struct program *program)
{
	return must_new(struct allocation_sampler, .program = program);
}

void allocation_sampler_free(struct allocation_sampler *sampler)
{
	if (!sampler)
		return;
	ring_buffer__free(sampler->samples);
	if (sampler->states)
		munmap(sampler->states, STATES_SZ);
	array_free(&sampler->loops);
	free(sampler);
}

static void send_sample(const struct sampled_loop *loop, enum allocation_kind kind,
			const struct young_sample *sample, uint64_t time_ns)
{
	struct event event = loop_event_at(loop->watched, EVENT_ALLOCATION, time_ns);

	event.allocation = (struct allocation_event){ kind,
						      sample->bytes,
						      { sample->frames, sample->frame_cnt } };
	event_send(loop->watched->owner->sink, &event);
}

static void name_sample(const struct watched_loop *loop, const struct capture *capture,
			struct young_sample *out)
{
	const struct watched_process *process = loop->owner;
	struct stack_tools tools = { process->namer, process->node->modules, process->unwinder,
				     loop->reader };
	struct named_stack stack = { .cnt = 0 };

	if (capture->frame_cnt)
		named_stack_build(&tools, capture, &stack);
	for (size_t i = 0; i < stack.cnt && out->frame_cnt < STACK_FRAMES_MAX; i++)
		if (stack.frames[i]->kind == FRAME_JS)
			out->frames[out->frame_cnt++] = stack.frames[i];
}

static int on_sample(void *context, void *bytes, size_t sz)
{
	const struct allocation_sampler *sampler = context;
	const struct allocation_record *record = bytes;

	if (sz < offsetof(struct allocation_record, capture.payload) ||
	    record->loop >= ALLOCATING_LOOP_CNT || record->allocator >= ALLOCATOR_CNT ||
	    !sampler->by_index[record->loop])
		return 0;

	struct sampled_loop *loop = sampler->by_index[record->loop];
	struct young_sample sample = { record->sample, .bytes = record->bytes };

	/* It is of the loop that had this index before. */
	if (record->time_ns < sampler->states[record->loop].since_ns)
		return 0;
	name_sample(loop->watched, &record->capture, &sample);
	send_sample(loop, allocators[record->allocator].kind, &sample, record->time_ns);
	if (record->allocator == ALLOCATOR_YOUNG)
		loop->young[sample.number % FOLLOWED_OBJECT_CNT] = sample;
	return 0;
}

static bool load(struct allocation_sampler *sampler, const struct watched_process *process)
{
	struct diag why;

	if (sampler->states || sampler->has_failed)
		return !sampler->has_failed;
	if (!program_load_allocations(sampler->program, &sampler->maps, &why)) {
		void *states = mmap(NULL, STATES_SZ, PROT_READ | PROT_WRITE, MAP_SHARED,
				    sampler->maps.states_fd, 0);

		sampler->states = states == MAP_FAILED ? NULL : states;
		if (sampler->states)
			sampler->samples = ring_buffer__new(sampler->maps.samples_fd, on_sample,
							    sampler, NULL);
		if (sampler->states && sampler->samples)
			return true;
		diag_fail(&why, -errno, "%s", strerror(errno));
	}
	sampler->has_failed = true;
	warner_say(process->naming->warner, WARNING_ENGINE, "allocations are not sampled: %s",
		   why.message);
	return false;
}

static void remove_probes(struct program *program, struct probed_process *process)
{
	for (size_t i = 0; i < ALLOCATOR_CNT; i++)
		program_detach(program, &process->allocators[i]);
	program_detach(program, &process->collected);
	free(process);
}

/* NULL if this build cannot be probed. A site that is missing only leaves out its kind. */
static struct probed_process *place_probes(struct program *program, const struct node_process *node)
{
	struct v8_allocation_sites sites;

	if (!v8_allocation_sites_find(node->node, &sites))
		return NULL;

	const uint64_t functions[ALLOCATOR_CNT] = { sites.young_area, sites.old_area,
						    sites.large_object, sites.buffer };
	struct probed_process *process =
		must_new(struct probed_process,
			 .large_size_is_third_argument = sites.large_size_is_third_argument);
	bool is_placed =
		probe_attach_all(program, PROBE_COLLECTED, node, node->node, sites.collected,
				 sites.collected[1] ? 2 : 1, &process->collected);

	for (size_t i = 0; i < ALLOCATOR_CNT && is_placed; i++)
		if (functions[i])
			is_placed =
				probe_attach_all(program, allocators[i].handler, node, node->node,
						 &functions[i], 1, &process->allocators[i]);
	if (is_placed)
		return process;
	remove_probes(program, process);
	return NULL;
}

static struct probed_process *probes_for(const struct allocation_sampler *sampler,
					 const struct watched_process *watched)
{
	for (size_t i = 0; i < ALLOCATING_LOOP_CNT; i++)
		if (sampler->by_index[i] && sampler->by_index[i]->watched->owner == watched)
			return sampler->by_index[i]->process;
	return place_probes(sampler->program, watched->node);
}

static void prepare_state(struct allocation_state *state, const struct sampled_loop *loop,
			  struct v8_collector collector)
{
	memset(state, 0, sizeof(*state));
	state->since_ns = loop->window_start_ns;
	state->subject = loop->watched->subject;
	state->gc_state_address = collector.state;
	state->full_gc_count_address = collector.full_count;
	state->young_area_address = collector.young_area;
	state->old_area_address = collector.old_area;
	for (size_t i = 0; i < ALLOCATOR_CNT; i++)
		state->bytes_per_sample[i] = FIRST_BYTES_PER_SAMPLE;
	state->large_size_is_third_argument = loop->process->large_size_is_third_argument;
	state->samples_allowed = SAMPLES_PER_DRAIN_MAX;
	state->full_gc_cnt =
		(uint32_t)process_read_word(loop_process(loop->watched), collector.full_count);
	state->record.loop = loop->index;
	state->record.capture.call.number = -1;
}

static void begin_sampling(struct allocation_sampler *sampler, struct sampled_loop *loop)
{
	const struct watched_loop *watched = loop->watched;
	struct v8_collector collector = v8_heap_collector(watched->heap);
	uint32_t index = 0;

	while (index < ALLOCATING_LOOP_CNT && sampler->by_index[index])
		index++;
	if (index == ALLOCATING_LOOP_CNT || !load(sampler, watched->owner))
		return;
	if (collector.state && collector.full_count && collector.young_area)
		loop->process = probes_for(sampler, watched->owner);
	if (!loop->process) {
		loop->is_refused = true;
		if (process_alive(loop_process(watched)))
			warner_say(watched->owner->naming->warner, WARNING_ENGINE,
				   "process %d: its allocations cannot be probed, as in a stripped "
				   "Node.js, so the lines that allocate are not known",
				   process_pid(loop_process(watched)));
		return;
	}
	loop->process->loop_cnt++;
	loop->index = index;
	loop->window_start_ns = clock_now_ns();
	loop->hits_left = HIT_BUDGET;
	loop->untested_bytes = 0;
	memcpy(loop->others_hit_cnts, sampler->states[OTHER_THREADS].hit_cnts,
	       sizeof(loop->others_hit_cnts));
	loop->young = must_calloc(FOLLOWED_OBJECT_CNT, sizeof(*loop->young));
	sampler->by_index[index] = loop;
	prepare_state(&sampler->states[index], loop, collector);
	bpf_map_update_elem(sampler->maps.indexes_fd, &loop->kernel_tid, &index, BPF_ANY);
}

static void end_sampling(struct allocation_sampler *sampler, struct sampled_loop *loop)
{
	bpf_map_delete_elem(sampler->maps.indexes_fd, &loop->kernel_tid);
	if (!--loop->process->loop_cnt)
		remove_probes(sampler->program, loop->process);
	sampler->by_index[loop->index] = NULL;
	free(loop->young);
	loop->process = NULL;
}

/* At the end one scavenge must do: where little is allocated, the next may be far off. */
static void send_survivors(const volatile struct allocation_state *state, struct sampled_loop *loop,
			   bool is_ending)
{
	uint64_t time_ns = loop->watched->ended_ns ?: clock_now_ns();

	for (size_t i = 0; i < FOLLOWED_OBJECT_CNT; i++) {
		const volatile struct followed_object *object = &state->objects[i];
		struct young_sample *sample = &loop->young[i];

		if (!sample->number || object->sample != sample->number)
			continue;

		uint32_t age = object->age;

		if (age == UNKNOWN_AGE || (is_ending && !age && object->address))
			loop->untested_bytes += sample->bytes;
		else if (age >= (is_ending ? 1 : PROMOTED_AGE))
			send_sample(loop, ALLOCATION_SURVIVOR, sample, time_ns);
		else
			continue;
		sample->number = 0;
	}
	if (is_ending)
		send_sample(loop, ALLOCATION_UNTESTED,
			    &(struct young_sample){ .bytes = loop->untested_bytes }, time_ns);
}

/* A process's loops share its probes, so they rest together. */
static void spend_hits(struct allocation_sampler *sampler, struct sampled_loop *loop,
		       uint64_t hit_cnt, uint64_t elapsed_ms)
{
	uint64_t earned_cnt = elapsed_ms * HITS_EARNED_PER_S / 1000;

	loop->hits_left = MIN(saturating_sub(loop->hits_left + earned_cnt, hit_cnt), HIT_BUDGET);
	array_for_each(other, &sampler->loops)
		if (!loop->hits_left && (*other)->watched->owner == loop->watched->owner)
			(*other)->rests_until_ns = clock_now_ns() + REST_NS;
}

/* Threads that are not sampled pay for the probes too. */
static uint64_t take_hit_cnt(struct allocation_sampler *sampler, struct sampled_loop *loop,
			     enum allocator allocator)
{
	uint64_t others_before = loop->others_hit_cnts[allocator];

	loop->others_hit_cnts[allocator] = sampler->states[OTHER_THREADS].hit_cnts[allocator];
	return saturating_sub(loop->others_hit_cnts[allocator], others_before) +
	       __atomic_exchange_n(&sampler->states[loop->index].hit_cnts[allocator], 0,
				   __ATOMIC_RELAXED);
}

static void adapt(struct allocation_sampler *sampler, struct sampled_loop *loop)
{
	struct allocation_state *state = &sampler->states[loop->index];
	uint64_t elapsed_ms = (clock_now_ns() - loop->window_start_ns) / NS_PER_MS;
	uint64_t hit_cnts[ALLOCATOR_CNT], bytes[ALLOCATOR_CNT], all_hit_cnt = 0, all_bytes = 0;

	state->samples_allowed = SAMPLES_PER_DRAIN_MAX;
	if (elapsed_ms < RATE_WINDOW_NS / NS_PER_MS)
		return;
	loop->window_start_ns = clock_now_ns();
	for (enum allocator i = 0; i < ALLOCATOR_CNT; i++) {
		all_hit_cnt += hit_cnts[i] = take_hit_cnt(sampler, loop, i);
		all_bytes += bytes[i] = __atomic_exchange_n(&state->bytes[i], 0, __ATOMIC_RELAXED);
	}
	spend_hits(sampler, loop, all_hit_cnt, elapsed_ms);

	uint64_t haste =
		MIN(1 + all_hit_cnt * 1000 / elapsed_ms / 2 / HITS_EARNED_PER_S, HASTE_MAX);

	for (enum allocator i = 0; i < ALLOCATOR_CNT; i++) {
		uint64_t wanted =
			bytes[i] / elapsed_ms * 1000 / allocators[i].samples_per_s / haste;
		bool is_minor = bytes[i] < all_bytes / MINOR_DIVISOR &&
				loop->hits_left < HIT_BUDGET / 4 * 3;

		state->bytes_per_sample[i] =
			MAX((state->bytes_per_sample[i] + wanted) / 2, BYTES_PER_SAMPLE_MIN);
		if (i != ALLOCATOR_YOUNG &&
		    hit_cnts[i] * 1000 / elapsed_ms >
			    (is_minor ? MINOR_HITS_PER_S_MAX : HITS_PER_S_MAX))
			program_detach(sampler->program, &loop->process->allocators[i]);
	}
}

void allocation_sampler_drain(struct allocation_sampler *sampler, bool last)
{
	uint64_t now_ns = clock_now_ns();

	if (sampler->samples)
		ring_buffer__consume(sampler->samples);
	array_for_each(entry, &sampler->loops)
		if ((*entry)->process)
			adapt(sampler, *entry);
	array_for_each(entry, &sampler->loops) {
		struct sampled_loop *loop = *entry;
		const struct watched_loop *watched = loop->watched;
		bool is_wanted = !last && !watched->ended_ns && now_ns >= loop->rests_until_ns &&
				 now_ns < watched->closer_look_until_ns;

		if (loop->process) {
			send_survivors(&sampler->states[loop->index], loop, !is_wanted);
			if (!is_wanted)
				end_sampling(sampler, loop);
		} else if (is_wanted && watched->heap && !loop->is_refused) {
			begin_sampling(sampler, loop);
		}
	}
}

void allocation_sampler_add(struct allocation_sampler *sampler, const struct watched_loop *loop,
			    uint32_t kernel_tid)
{
	*array_push(&sampler->loops) =
		must_new(struct sampled_loop, .watched = loop, .kernel_tid = kernel_tid);
}

void allocation_sampler_remove(struct allocation_sampler *sampler, const struct watched_loop *loop)
{
	array_for_each(entry, &sampler->loops) {
		if ((*entry)->watched != loop)
			continue;
		if ((*entry)->process)
			end_sampling(sampler, *entry);
		free(*entry);
		*entry = sampler->loops.items[--sampler->loops.cnt];
		return;
	}
}
