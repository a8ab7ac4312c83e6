/* Probes on c-ares queries (dns.resolve() and the like), and on Node's callbacks for them. */
#pragma once

#include "bpf/requests/sockets.bpf.h"
#include "bpf/uprobe.bpf.h"

#define IPV4_ADDRESS_SZ 4
#define IPV6_ADDRESS_SZ 16

/*
 * ares_query(), ares_query_dnsrec() and ares_gethostbyaddr() take their arguments alike. Where the
 * last has the size of its address, the others have the class, which is 1.
 */
UPROBE("?uprobe", on_query_sent)
{
	struct thread_slot *slot = current_slot();
	struct loop_traffic *traffic = slot ? traffic_at(slot->index) : NULL;

	if (!traffic)
		return 0;

	struct query_sent_record *record = &traffic->query;
	__u64 now_ns = bpf_ktime_get_ns(), name = probed_argument(registers, 1);
	__u64 sz = (__u32)probed_argument(registers, 2);

	record->header = header_for(slot, RECORD_QUERY_SENT, now_ns);
	record->beginning = begin_operation(slot, now_ns);
	record->callback = probed_argument(registers, 4);
	record->argument = probed_argument(registers, 5);
	record->address_sz = sz == IPV4_ADDRESS_SZ || sz == IPV6_ADDRESS_SZ ? (__u32)sz : 0;
	if (record->address_sz) {
		bpf_probe_read_user(record->name, IPV6_ADDRESS_SZ, (void *)name);
		sz = IPV6_ADDRESS_SZ;
	} else {
		sz = copy_name(record->name, name);
	}
	send(slot, record, __builtin_offsetof(struct query_sent_record, name) + sz, false);
	return 0;
}

UPROBE("?uprobe", on_query_answered)
{
	struct thread_slot *slot = current_slot();

	if (!slot)
		return 0;

	struct query_answered_record record = {
		header_for(slot, RECORD_QUERY_ANSWERED, bpf_ktime_get_ns()),
		probed_argument(registers, 0),
		slot->news_since_ns,
		(__s32)probed_argument(registers, 1),
	};

	begin_callback(slot, record.header.time_ns);
	send(slot, &record, sizeof(record), false);
	return 0;
}
