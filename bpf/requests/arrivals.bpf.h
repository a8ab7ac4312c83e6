/*
 * When data reached a socket, which a blocked loop reads late. No task is current then, so the
 * filter is the port: those that a target listens on, and those of its own connections.
 */
#pragma once

#include "bpf/maps.bpf.h"
#include "bpf/requests/socket_types.bpf.h"

#define SOCKET_STATE_CNT 32768
#define LISTENING_PORT_CNT 1024

/* Non-zero for a local port that may be a target's. Other sockets pay only for this check. */
__u8 port_filter[PORT_CNT];

struct socket_state {
	__u64 arrival_ns; /* of the oldest byte that is unread */
	__u32 arrival_seq;
	__u32 inode; /* the kernel reuses a socket's memory; the rest holds only for this one */
	__u32 copy_left_sz[2]; /* by TRANSFER_READ and TRANSFER_WRITE */
	__u32 is_tls;
	__u32 http2_slot, http2_fd; /* of the loop that reads HTTP/2 on it, plus 1; 0: none does */
	__u32 protocol; /* an enum protocol_number; under TLS, only of an outgoing connection */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, SOCKET_STATE_CNT);
	__type(key, __u64); /* the struct sock */
	__type(value, struct socket_state);
} socket_states SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, LISTENING_PORT_CNT);
	__type(key, __u64); /* listening_key() */
	__type(value, __u8);
} listening_ports SEC(".maps");

static __always_inline struct socket_state *new_socket_state(__u64 key)
{
	struct socket_state fresh = { 0 };

	bpf_map_update_elem(&socket_states, &key, &fresh, BPF_NOEXIST);
	return bpf_map_lookup_elem(&socket_states, &key);
}

static __always_inline void watch_port(struct sock *sock, bool listens)
{
	__u16 port = BPF_CORE_READ(sock, __sk_common.skc_num);
	__u64 key = listening_key_of(sock);
	__u8 present = 1;

	port_filter[port] = 1;
	if (listens && !bpf_map_lookup_elem(&listening_ports, &key))
		bpf_map_update_elem(&listening_ports, &key, &present, BPF_NOEXIST);
}

/* Of a socket that the current thread uses, and that `record` describes. */
static __always_inline struct socket_state *own_socket_state(struct sock *sock,
							     const struct transfer_record *record)
{
	__u64 key = (__u64)sock;
	struct socket_state *state = bpf_map_lookup_elem(&socket_states, &key);

	if (!state)
		state = new_socket_state(key);
	if (!state || state->inode == record->inode)
		return state;
	state->inode = record->inode;
	state->copy_left_sz[TRANSFER_READ] = state->copy_left_sz[TRANSFER_WRITE] = 0;
	state->is_tls = state->protocol = state->http2_slot = 0;
	if (record->family != AF_UNIX)
		watch_port(sock, record->side == SIDE_ACCEPTED);
	return state;
}

static __always_inline void send_later_arrival(const struct socket_state *state, __u32 unread_sz)
{
	struct thread_slot *slot =
		state && state->http2_slot ? slot_at(state->http2_slot - 1) : NULL;

	if (!slot || slot->phase == PHASE_GONE)
		return;

	struct later_arrival_record record = { header_for(slot, RECORD_LATER_ARRIVAL,
							  bpf_ktime_get_ns()),
					       (__s32)state->http2_fd, unread_sz };

	send(slot, &record, sizeof(record), false);
}

/* Also for a connection that is still in the accept queue. */
static __always_inline void note_arrival(struct sock *sock, struct sk_buff *packet)
{
	if (!port_filter[sock->__sk_common.skc_num])
		return;

	/* This makes its fields plain loads. */
	const struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sock);

	if (!tcp)
		return;

	struct tcp_skb_cb *segment = (void *)packet + bpf_core_field_offset(packet->cb);
	__u32 next_seq = tcp->rcv_nxt;

	if (BPF_CORE_READ(segment, seq) == BPF_CORE_READ(segment, end_seq))
		return;

	__u64 key = (__u64)sock;
	struct socket_state *state = bpf_map_lookup_elem(&socket_states, &key);
	__u32 unread_sz = next_seq - tcp->copied_seq;

	if (unread_sz) {
		send_later_arrival(state, unread_sz);
		return;
	}
	if (!state) {
		__u64 port = listening_key_of(sock);

		state = bpf_map_lookup_elem(&listening_ports, &port) ? new_socket_state(key) : NULL;
	}
	if (state) {
		state->arrival_ns = bpf_ktime_get_ns();
		state->arrival_seq = next_seq;
	}
}

/* When the first of the bytes just read arrived; 0 if that was not seen. */
static __always_inline __u64 arrival_of_read(struct sock *sock, const struct socket_state *state,
					     __u32 read_sz)
{
	__u32 first_seq = BPF_CORE_READ((struct tcp_sock *)sock, copied_seq) - read_sz;

	/* A read that reaches the end of the stream also takes the FIN's number. */
	return first_seq - state->arrival_seq <= 1 ? state->arrival_ns : 0;
}
