/* Each loop's own state, and the steps by which its transfer_record is filled and sent. */
#pragma once

#include "bpf/requests/socket_records.h"
#include "bpf/waits.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, TRAFFIC_LOOP_CNT);
	__type(key, __u32); /* the slot */
	__type(value, struct loop_traffic);
} loop_traffics SEC(".maps");

static __always_inline struct loop_traffic *traffic_at(__u32 index)
{
	return bpf_map_lookup_elem(&loop_traffics, &index);
}

static __always_inline void forget_bytes(struct transfer_record *record)
{
	record->plain_sz = record->copied_sz = record->tail_sz = record->later_sz = 0;
	record->has_more = 0;
}

static __always_inline void send_transfer(struct thread_slot *slot, struct loop_traffic *traffic,
					  enum transfer_call call, __u64 time_ns)
{
	struct transfer_record *record = &traffic->record;
	__u64 sz = __builtin_offsetof(struct transfer_record, bytes) + record->copied_sz +
		   record->tail_sz;

	record->header = header_for(slot, RECORD_TRANSFER, time_ns);
	record->call = call;
	record->turn_start_ns = slot->totals.start_ns;
	record->lost_cnt = slot->lost_cnt;
	record->unready_ns = slot->news_since_ns;
	traffic->holds_plaintext = 0;
	PIN(sz);
	if (sz <= sizeof(*record))
		send(slot, record, sz, false);
}

static __always_inline __u64 first_word(__u64 address, __u64 sz)
{
	__u64 word = 0;

	if (sz > sizeof(word))
		sz = sizeof(word);
	PIN(sz);
	if (sz <= sizeof(word))
		bpf_probe_read_user(&word, sz, (const void *)address);
	return word;
}

/* Adds as much of a piece as `copy_left_sz` allows. */
__noinline int copy_piece(__u32 index, __u64 address, __u64 sz)
{
	struct loop_traffic *traffic = traffic_at(index);

	if (!traffic)
		return 0;

	struct transfer_record *record = &traffic->record;
	__u64 at = record->copied_sz;
	__u64 wanted_sz = sz < traffic->copy_left_sz ? sz : traffic->copy_left_sz;

	PIN(at);
	PIN(wanted_sz);
	if (at > READ_COPY_MAX_SZ || wanted_sz > READ_COPY_MAX_SZ ||
	    bpf_probe_read_user(record->bytes + at, wanted_sz, (const void *)address)) {
		traffic->copy_left_sz = 0;
		return 0;
	}
	record->copied_sz += wanted_sz;
	traffic->copy_left_sz -= wanted_sz;
	return 0;
}

/* `end` is the address after the last byte, and `sz` how many before it may be copied. */
__noinline int copy_tail(__u32 index, __u64 end, __u64 sz)
{
	struct loop_traffic *traffic = traffic_at(index);

	if (!traffic)
		return 0;

	struct transfer_record *record = &traffic->record;
	__u64 at = record->copied_sz;

	if (sz > record->plain_sz - at)
		sz = record->plain_sz - at;
	if (sz > TAIL_COPY_MAX_SZ)
		sz = TAIL_COPY_MAX_SZ;
	PIN(at);
	PIN(sz);
	if (at <= READ_COPY_MAX_SZ && sz <= TAIL_COPY_MAX_SZ &&
	    !bpf_probe_read_user(record->bytes + at, sz, (const void *)(end - sz)))
		record->tail_sz = sz;
	return 0;
}

static __always_inline struct piece piece_at(__u64 vector, __u64 number)
{
	struct piece piece;

	bpf_probe_read_user(&piece, sizeof(piece), (struct piece *)vector + number);
	return piece;
}
