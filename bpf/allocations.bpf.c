/*
 * Samples allocations. It is a program of its own, loaded only once something needs it.
 *
 * V8 allocates by moving `top` through an area of up to a page, and calls C++ only for the next
 * area. That call is probed: a line hits it as often as it allocates bytes. The object that caused
 * the call is the first of the new area, so the next hit finds its address in `start`. A scavenge
 * overwrites the first word of each survivor with its new address, so the object can be followed
 * until it dies or is promoted. Checked on V8 10.2 to 14.6.
 */
#include "bpf/allocation_state.h"
#include "bpf/uprobe.bpf.h"

static __always_inline int target_read(const struct stack_walk *walk, void *out, __u32 sz,
				       __u64 address)
{
	(void)walk;
	return (int)bpf_probe_read_user(out, sz, (const void *)address);
}

#include "bpf/stack_walk.h"

#define RING_SZ (1024 * 1024)
#define FRAME_MAX 64
#define AREA_MAX_SZ (512ULL * 1024)
#define ALIGNMENT_MAX_SZ 8

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* V8's LinearAllocationArea. */
struct area {
	__u64 start, top, limit;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, ALLOCATING_LOOP_CNT);
	__type(key, __u32); /* the kernel's thread id */
	__type(value, __u32);
} state_indexes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, ALLOCATION_STATE_CNT);
	__type(key, __u32);
	__type(value, struct allocation_state);
} states SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_SZ);
} samples SEC(".maps");

static __always_inline struct allocation_state *state_at(__u32 index)
{
	return bpf_map_lookup_elem(&states, &index);
}

static __always_inline struct allocation_state *current_state(void)
{
	__u32 kernel_tid = (__u32)bpf_get_current_pid_tgid();
	const __u32 *index = bpf_map_lookup_elem(&state_indexes, &kernel_tid);

	return index ? state_at(*index) : NULL;
}

/* NULL also within a collection, which allocates room for the survivors. */
static __always_inline struct allocation_state *count_hit(enum allocator allocator)
{
	struct allocation_state *state = current_state(),
				*counted = state ?: state_at(OTHER_THREADS);

	if (counted)
		counted->hit_cnts[allocator]++;
	return !state || (__u32)read_word(&state->walk, state->gc_state_address) ? NULL : state;
}

__noinline int allocation_frame(__u32 index)
{
	struct allocation_state *state = state_at(index);

	return state && walk_step(&state->walk, &state->record.capture);
}

/* Returns whether the sample was sent. */
__noinline int send_allocation(__u32 index)
{
	struct allocation_state *state = state_at(index);

	if (!state)
		return 0;

	struct allocation_record *record = &state->record;

	state->walk.subject = state->subject;
	walk_begin(&state->walk, &record->capture);
	for (int step = 0; step < FRAME_MAX && record->capture.anchor_fp && allocation_frame(index);
	     step++)
		;
	record->time_ns = bpf_ktime_get_ns();

	__u64 sz = __builtin_offsetof(struct allocation_record, capture.payload) +
		   record->capture.frame_cnt * sizeof(struct raw_frame);

	PIN(sz);
	return sz <= sizeof(*record) && !bpf_ringbuf_output(&samples, record, sz, BPF_RB_NO_WAKEUP);
}

/* Draws by bytes, since a fixed stride would keep step with a loop. Returns whether it was drawn.
 */
static __always_inline bool sample(struct allocation_state *state, const struct pt_regs *registers,
				   enum allocator allocator, __u64 bytes)
{
	__u64 interval = state->bytes_per_sample[allocator];

	state->bytes[allocator] += bytes;
	if (!state->samples_allowed || bytes <= bpf_get_prandom_u32() % (interval | 1))
		return false;
	state->samples_allowed--;
	state->record.allocator = allocator;
	state->record.sample = state->sample_cnt + 1;
	state->record.bytes = bytes > interval ? bytes : interval;
	state->record.capture.registers.sp = registers->SAVED_SP;
	return send_allocation(state->record.loop);
}

/* False if it still has room: the same code serves other spaces, whose areas lie elsewhere. */
static __always_inline bool read_full_area(__u64 address, __u32 wanted_sz, struct area *out)
{
	return !bpf_probe_read_user(out, sizeof(*out), (const void *)address) &&
	       out->top - out->start <= AREA_MAX_SZ &&
	       out->limit - out->top < (__u64)wanted_sz + ALIGNMENT_MAX_SZ;
}

static __always_inline struct followed_object *latest_object(struct allocation_state *state)
{
	return &state->objects[state->sample_cnt % FOLLOWED_OBJECT_CNT];
}

/* EnsureAllocation(this, sz, ...) */
UPROBE("uprobe", on_young_area)
{
	struct allocation_state *state = count_hit(ALLOCATOR_YOUNG);
	struct area area;

	if (!state ||
	    !read_full_area(state->young_area_address, (__u32)probed_argument(registers, 1), &area))
		return 0;
	if (state->awaits_address && area.top > area.start)
		latest_object(state)->address = area.start;
	state->awaits_address = sample(state, registers, ALLOCATOR_YOUNG, area.top - area.start);
	if (state->awaits_address) {
		state->sample_cnt++;
		*latest_object(state) = (struct followed_object){ .sample = state->sample_cnt };
	}
	return 0;
}

/* RefillLab(this, sz, ...) */
UPROBE("uprobe", on_old_area)
{
	struct allocation_state *state = count_hit(ALLOCATOR_OLD);
	struct area area;

	if (state &&
	    read_full_area(state->old_area_address, (__u32)probed_argument(registers, 1), &area))
		sample(state, registers, ALLOCATOR_OLD, area.top - area.start);
	return 0;
}

/* AllocateRaw(this, sz), or AllocateRaw(this, local_heap, sz) */
UPROBE("uprobe", on_large_object)
{
	struct allocation_state *state = count_hit(ALLOCATOR_LARGE);
	__u64 second = probed_argument(registers, 1), third = probed_argument(registers, 2);

	/* The verifier refuses a load from the context at an offset that was chosen at run time. */
	PIN(second);
	PIN(third);
	if (state)
		sample(state, registers, ALLOCATOR_LARGE,
		       (__u32)(state->large_size_is_third_argument ? third : second));
	return 0;
}

/* AllocateExternalBackingStore(this, allocate, sz) */
UPROBE("uprobe", on_buffer)
{
	struct allocation_state *state = count_hit(ALLOCATOR_BUFFER);

	if (state)
		sample(state, registers, ALLOCATOR_BUFFER, probed_argument(registers, 2));
	return 0;
}

/* A full collection promotes all that it moves. */
__noinline int follow_object(__u32 index, __u32 place, __u32 was_full)
{
	struct allocation_state *state = state_at(index);

	if (!state)
		return 0;

	struct followed_object *object = &state->objects[place % FOLLOWED_OBJECT_CNT];

	if (!object->address)
		return 0;

	__u64 word = read_word(&state->walk, object->address);

	if (!word || word % ALIGNMENT_MAX_SZ)
		object->age = was_full ? UNKNOWN_AGE : 0;
	else
		object->age = was_full ? PROMOTED_AGE : object->age + 1;
	object->address = object->age % PROMOTED_AGE ? word : 0;
	return 0;
}

/* It is hit after each collection, and in newer V8s also within it. The first hit counts. */
UPROBE("uprobe", on_collected)
{
	struct allocation_state *state = current_state();

	if (!state)
		return 0;

	__u32 had_followed = state->has_followed;

	state->has_followed = (__u32)read_word(&state->walk, state->gc_state_address);
	if (had_followed && !state->has_followed)
		return 0;

	__u32 full_gc_cnt = (__u32)read_word(&state->walk, state->full_gc_count_address);
	__u32 was_full = full_gc_cnt != state->full_gc_cnt;

	state->full_gc_cnt = full_gc_cnt;
	if (state->awaits_address)
		latest_object(state)->age = UNKNOWN_AGE;
	state->awaits_address = 0;
	for (__u32 place = 0; place < FOLLOWED_OBJECT_CNT; place++)
		follow_object(state->record.loop, place, was_full);
	return 0;
}
