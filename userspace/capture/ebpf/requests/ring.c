#include "userspace/capture/ebpf/requests/ring.h"

#include "core/clock.h"
#include "core/process/files.h"
#include "core/text.h"

/* The writer fills a record before it moves the head, and may pad before that. */
#define SAFE_SLOT_CNT (RING_SLOT_CNT - 2 * RING_RECORD_MAX_SLOTS)
#define WAITING_MAX_SLOTS (2 * (size_t)RING_SLOT_CNT)
/* The writer may retract a LEAVE, but only within 10 µs. */
#define LEAVE_SETTLED_NS (50 * NS_PER_US)
/* It goes on writing after we have looked at the clock. */
#define AHEAD_MAX_NS NS_PER_S
#define CANDIDATES_MAX 4096

struct sdk_ring {
	const struct process *process;
	uint64_t address;
	int64_t clock_offset_ns;
	uint32_t tid, cursor;
	uint64_t last_leave_ns;
	struct ring_slot *slots; /* copied and checked, from `taken_cnt` to `cnt` */
	size_t taken_cnt, cnt, capacity;
};

static bool read_header(const struct process *process, uint64_t address, struct ring_header *out)
{
	return process_read(process, address, out, sizeof(*out)) &&
	       !memcmp(out->magic, RING_MAGIC, sizeof(out->magic)) && out->version == RING_VERSION;
}

uint64_t ring_find(const struct process *process, pid_t tid)
{
	struct mappings mappings = { 0 };
	struct ring_header header;
	uint64_t address = 0;
	size_t tried_cnt = 0;

	process_mappings(process, &mappings);
	/* Its mapping may have merged with the one before it, but not with the next. */
	array_for_each(mapping, &mappings.list)
		if (mapping->writable && !mapping->inode &&
		    mapping->end - mapping->start >= RING_SZ && tried_cnt++ < CANDIDATES_MAX &&
		    read_header(process, mapping->end - RING_SZ, &header) &&
		    header.tid == (uint32_t)tid)
			address = mapping->end - RING_SZ;
	mappings_release(&mappings);
	return address;
}

struct sdk_ring *ring_new(const struct process *process, uint64_t address, int64_t clock_offset_ns,
			  bool from_now)
{
	struct ring_header header = { 0 };

	read_header(process, address, &header);

	struct sdk_ring ring = { .process = process,
				 .address = address,
				 .clock_offset_ns = clock_offset_ns,
				 .tid = header.tid,
				 .cursor = from_now ? header.head : 0 };

	return must_copy(&ring, sizeof(ring));
}

void ring_free(struct sdk_ring *ring)
{
	if (ring)
		free(ring->slots);
	free(ring);
}

/* False once the buffer has gone with its thread. */
static bool read_head(const struct sdk_ring *ring, uint32_t *head)
{
	struct ring_header header;

	if (!read_header(ring->process, ring->address, &header) || header.tid != ring->tid)
		return false;
	*head = header.head;
	return true;
}

static void make_room(struct sdk_ring *ring, size_t more_cnt)
{
	if (ring->taken_cnt) {
		ring->cnt -= ring->taken_cnt;
		memmove(ring->slots, ring->slots + ring->taken_cnt,
			ring->cnt * sizeof(*ring->slots));
		ring->taken_cnt = 0;
	}
	if (ring->cnt + more_cnt > ring->capacity) {
		ring->capacity = ring->cnt + more_cnt;
		ring->slots = must_realloc(ring->slots, ring->capacity, sizeof(*ring->slots));
	}
}

/* Drops everything before `head`, the only place known to start a record. */
static void skip_to(struct sdk_ring *ring, uint32_t head)
{
	uint32_t lost_cnt = MIN(head - ring->cursor, INT32_MAX);

	ring->cursor = head;
	if (ring->cnt - ring->taken_cnt > WAITING_MAX_SLOTS)
		return;
	make_room(ring, 1);
	ring->slots[ring->cnt++] = (struct ring_slot){ .kind = RING_LOSS, .number = lost_cnt };
}

static bool read_slots(const struct sdk_ring *ring, uint32_t cnt, struct ring_slot *out)
{
	uint64_t slots = ring->address + RING_HEADER_SZ;
	uint32_t first = ring->cursor % RING_SLOT_CNT, before_end = MIN(cnt, RING_SLOT_CNT - first);

	return process_read(ring->process, slots + first * sizeof(*out), out,
			    before_end * sizeof(*out)) &&
	       (cnt == before_end || process_read(ring->process, slots, out + before_end,
						  (cnt - before_end) * sizeof(*out)));
}

static size_t parent_sz(const struct ring_slot *slot)
{
	return slot->kind == RING_SPAN ? sizeof(uint32_t) : 0;
}

static bool is_sound(const struct ring_slot *slot, size_t slot_cnt)
{
	return slot->kind >= RING_PAD && slot->kind <= RING_OFF && slot->more_slot_cnt < slot_cnt &&
	       slot->name_sz <= RING_TEXT_MAX_SZ && slot->id_sz <= RING_TEXT_MAX_SZ &&
	       parent_sz(slot) + slot->name_sz + slot->id_sz <=
		       slot->more_slot_cnt * sizeof(*slot) &&
	       slot->time_ms >= 0 && slot->time_ms < ns_to_ms(INT64_MAX);
}

/* Accepts the `cnt` slots after those that wait, up to the first that makes no sense. */
static bool accept_slots(struct sdk_ring *ring, uint32_t cnt, uint64_t now_ns)
{
	while (cnt) {
		struct ring_slot *slot = &ring->slots[ring->cnt];
		uint32_t size = 1 + slot->more_slot_cnt;

		if (!is_sound(slot, cnt))
			return false;
		slot->time_ns =
			(uint64_t)(slot->time_ms * NS_PER_MS) - (uint64_t)ring->clock_offset_ns;
		if (slot->time_ns > now_ns + AHEAD_MAX_NS)
			return false;
		if (slot->kind == RING_LEAVE && cnt == 1) {
			/* It may yet be overwritten, so the cursor stays before it. */
			if (slot->time_ns != ring->last_leave_ns &&
			    slot->time_ns + LEAVE_SETTLED_NS <= now_ns) {
				ring->last_leave_ns = slot->time_ns;
				ring->cnt++;
			}
			break;
		}
		ring->cnt += size;
		ring->cursor += size;
		cnt -= size;
	}
	return true;
}

void ring_copy(struct sdk_ring *ring, uint64_t now_ns)
{
	uint32_t head, later_head;

	if (!read_head(ring, &head))
		return;
	/* We started just after a LEAVE that was then taken back. */
	if (head + 1 == ring->cursor)
		ring->cursor = head;

	uint32_t cnt = head - ring->cursor;

	if (!cnt)
		return;
	if (cnt > SAFE_SLOT_CNT || ring->cnt - ring->taken_cnt + cnt > WAITING_MAX_SLOTS) {
		skip_to(ring, head);
		return;
	}
	make_room(ring, cnt);
	if (!read_slots(ring, cnt, ring->slots + ring->cnt) || !read_head(ring, &later_head))
		return;

	bool overrun = later_head - ring->cursor > SAFE_SLOT_CNT;

	if (!overrun && accept_slots(ring, cnt, now_ns))
		return;
	/* A last LEAVE may have become the start of a longer record meanwhile: no loss. */
	if (overrun || head - ring->cursor > 1 || later_head == head)
		skip_to(ring, head);
}

/* The SDK leaves out query strings; another writer might not. */
static void take_text(const char *bytes, size_t sz, char out[RING_TEXT_MAX_SZ + 1])
{
	char raw[RING_TEXT_MAX_SZ + 1];

	out[0] = '\0';
	if (!sz)
		return;
	memcpy(raw, bytes, sz);
	raw[sz] = '\0';
	*strchrnul(raw, '?') = '\0';
	text_copy_valid(out, RING_TEXT_MAX_SZ + 1, raw);
}

bool ring_is_empty(const struct sdk_ring *ring)
{
	return ring->taken_cnt == ring->cnt;
}

bool ring_take(struct sdk_ring *ring, uint64_t until_ns, struct ring_record *out)
{
	if (ring_is_empty(ring) || ring->slots[ring->taken_cnt].time_ns > until_ns)
		return false;

	const struct ring_slot *slot = &ring->slots[ring->taken_cnt];
	const char *payload = (const char *)(slot + 1);

	out->kind = slot->kind;
	out->number = slot->number;
	out->time_ns = slot->time_ns;
	out->parent = 0;
	memcpy(&out->parent, payload, parent_sz(slot));
	take_text(payload + parent_sz(slot), slot->name_sz, out->name);
	take_text(payload + parent_sz(slot) + slot->name_sz, slot->id_sz, out->id);
	ring->taken_cnt += 1 + slot->more_slot_cnt;
	return true;
}
