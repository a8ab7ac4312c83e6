/*
 * A loop's calls on its sockets, seen as they return. Bytes are copied only from a protocol in
 * protocols/table.h, and of HTTP/1 only the start and the end. Under TLS the plaintext comes from
 * two entry probes, and belongs to the read just before or the write just after.
 */
#pragma once

#include "bpf/requests/arrivals.bpf.h"
#include "bpf/requests/database.bpf.h"
#include "bpf/requests/outbound.bpf.h"
#include "userspace/requests/protocols/table.h"

/* A later piece of a write that is longer than this is a body, of which only the length counts. */
#define FRAMING_MAX_SZ 256
#define WRITES_AFTER_CAPTURE 4
/* The loop closes its own sockets. This bounds the harm if something else does. */
#define KNOWN_FD_LIFE_NS (100 * NS_PER_MS)
#define FDS_LISTED_AT_ONCE 256
#define LAST_ASYNC_ID_OFFSET 16
#define EMPTY_LINE 0x0a0d0a0d /* "\r\n\r\n" */
#define EMPTY_LINE_SZ 4
#define HTTP_SLASH 0x2f50545448 /* "HTTP/" */
#define HTTP_SLASH_SZ 5
#define HTTP_SLASH_MASK 0xffffffffff
#define TLS_FIRST_TYPE 0x14
#define TLS_HANDSHAKE 0x16
#define TLS_LAST_TYPE 0x17
#define TLS_MAJOR_VERSION 3

/* Set under --requests. */
const volatile bool follows_sockets;

/* Sent after each wait's capture and each sample of a long turn, and before that turn's answers. */
__noinline int send_dispatch(__u32 index, __u64 now_ns)
{
	struct thread_slot *slot = slot_at(index);
	__u64 entry_sp = slot ? js_entry_sp_of(slot) : 0;
	struct dispatch_record *record =
		entry_sp ? bpf_ringbuf_reserve(&records, sizeof(*record), 0) : NULL;

	if (!record)
		return 0;
	record->header = header_for(slot, RECORD_DISPATCH, now_ns);
	record->js_entry_sp = entry_sp;
	if (bpf_probe_read_user(record->words, sizeof(record->words),
				(__u64 *)entry_sp - DISPATCH_BELOW_WORDS))
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
	else
		bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}

static __always_inline void dispatch_with_capture(struct thread_slot *slot, __u64 now_ns)
{
	struct loop_traffic *traffic = follows_sockets ? traffic_at(slot->index) : NULL;

	if (!traffic)
		return;
	traffic->sampled_turn = slot->turn;
	traffic->writes_left = WRITES_AFTER_CAPTURE;
	send_dispatch(slot->index, now_ns);
}

/* A callback of the poll starts with a system call of its own, outside JavaScript. */
static __always_inline void end_callback(struct thread_slot *slot, struct loop_traffic *traffic)
{
	bool slept =
		slot->off_reason == OFF_IDLE && slot->off_since_ns > traffic->callback_since_ns;

	traffic->holds_plaintext = 0;
	if (!traffic->callback_since_ns || js_entry_sp_of(slot))
		return;
	traffic->callback_since_ns = traffic->tls_socket = traffic->job_runs_left = 0;
	forget_bytes(&traffic->record);
	send_transfer(slot, traffic, TRANSFER_NONE,
		      slept ? slot->off_since_ns : bpf_ktime_get_ns());
}

/* For a callback that starts with no read, so that its end is reported too. */
static __always_inline void begin_callback(const struct thread_slot *slot, __u64 now_ns)
{
	struct loop_traffic *traffic = traffic_at(slot->index);

	if (traffic)
		traffic->callback_since_ns = now_ns;
}

#define AS_NUMBER(name, starts) NUMBER_OF_##name,
#define AS_TEST(name, starts) \
	if (starts(word, sz)) \
		return NUMBER_OF_##name;

enum protocol_number {
	NO_PROTOCOL,
	DATABASE_PROTOCOL, /* any of them */
	PROTOCOLS(AS_NUMBER)
};

/* Only a client's bytes can tell, or the start of a response to a request that was not seen. */
__noinline int recognise_protocol(__u64 word, __u64 sz, int is_outgoing, int is_write)
{
	if (is_outgoing != is_write)
		return (word & HTTP_SLASH_MASK) == HTTP_SLASH ? NUMBER_OF_http1_protocol
							      : NO_PROTOCOL;
	if (starts_database(word, sz))
		return is_outgoing ? DATABASE_PROTOCOL : NO_PROTOCOL;
	PROTOCOLS(AS_TEST)
	return NO_PROTOCOL;
}

/* The line with its size fits into this first word. */
static __always_inline bool starts_chunk(__u64 word)
{
	return (__u8)(word - '0') <= 9 || (__u8)(word - 'a') <= 'f' - 'a';
}

static __always_inline bool starts_tls_record(__u64 word)
{
	return (__u8)word >= TLS_FIRST_TYPE && (__u8)word <= TLS_LAST_TYPE &&
	       (__u8)(word >> 8) == TLS_MAJOR_VERSION &&
	       (__u8)((word >> 16) - 1) <= TLS_MAJOR_VERSION;
}

/* Whether the first WRITE_COPY_MAX_SZ bytes of the record have no empty line. */
__noinline int head_goes_on(__u32 index)
{
	struct loop_traffic *traffic = traffic_at(index);
	__u32 last_four = 0;

	if (!traffic)
		return 0;
	for (__u32 i = 0; i < WRITE_COPY_MAX_SZ; i++) {
		last_four = last_four >> 8 | (__u32)traffic->record.bytes[i] << 24;
		if (last_four == EMPTY_LINE)
			return 0;
	}
	return 1;
}

/* As copy_piece(), but goes on where that would cut a head short. */
static __always_inline void copy_head(__u32 index, struct loop_traffic *traffic, struct piece piece)
{
	struct transfer_record *record = &traffic->record;
	__u32 before_sz = record->copied_sz;

	copy_piece(index, piece.address, piece.sz);

	__u32 done_sz = record->copied_sz - before_sz;

	if (done_sz == piece.sz || record->copied_sz != WRITE_COPY_MAX_SZ ||
	    !starts_http1(first_word(piece.address, piece.sz), piece.sz) || !head_goes_on(index))
		return;
	traffic->copy_left_sz = READ_COPY_MAX_SZ - WRITE_COPY_MAX_SZ;
	copy_piece(index, piece.address + done_sz, piece.sz - done_sz);
}

/* A head and a chunked body end with an empty line. A read that filled the copy may hold more
 * messages. */
static __always_inline void copy_tail_if_framing(__u32 index, const struct transfer_record *record,
						 struct piece last)
{
	__u64 end = last.address + last.sz;

	if (record->copied_sz < record->plain_sz && last.sz >= EMPTY_LINE_SZ &&
	    (record->copied_sz == READ_COPY_MAX_SZ ||
	     first_word(end - EMPTY_LINE_SZ, EMPTY_LINE_SZ) == EMPTY_LINE))
		copy_tail(index, end, last.sz);
}

static __always_inline void copy_whole(struct thread_slot *slot, struct loop_traffic *traffic,
				       struct piece plain)
{
	traffic->record.plain_sz = (__u32)plain.sz;
	if (traffic->copy_left_sz)
		copy_head(slot->index, traffic, plain);
	copy_tail_if_framing(slot->index, &traffic->record, plain);
}

__noinline int gather_piece(__u32 index, __u64 vector, __u64 number)
{
	struct loop_traffic *traffic = traffic_at(index);
	struct piece piece = piece_at(vector, number);

	if (!traffic)
		return 0;
	traffic->total_sz += piece.sz;
	if (traffic->copy_left_sz && !traffic->is_framed && number && piece.sz > FRAMING_MAX_SZ &&
	    first_word(piece.address, HTTP_SLASH_SZ) != HTTP_SLASH)
		traffic->copy_left_sz = 0;
	if (traffic->copy_left_sz)
		copy_head(index, traffic, piece);
	return 0;
}

/* A function of its own, so that the verifier follows the loop only once. */
__noinline int gather_pieces(__u32 index, __u64 vector, __u64 cnt)
{
	for (__u64 i = 0; i < WRITE_PIECES_MAX && i < cnt; i++)
		gather_piece(index, vector, i);
	return 0;
}

/*
 * How much of these bytes to copy: the heads of HTTP/1, and all that fits of any other protocol in
 * the table. None under TLS, nor of a database, whose bytes have a way of their own.
 */
static __always_inline __u32 copy_limit(struct loop_traffic *traffic, struct socket_state *state,
					enum transfer_call call, __u64 word, __u64 sz)
{
	bool is_write = call == TRANSFER_WRITE;

	state->is_tls |= !state->protocol && starts_tls_record(word);
	if (state->is_tls)
		return 0;
	if (!state->protocol)
		state->protocol = recognise_protocol(
			word, sz, traffic->record.side == SIDE_CONNECTED, is_write);
	if (state->protocol == DATABASE_PROTOCOL)
		return 0;
	traffic->is_framed = state->protocol != NUMBER_OF_http1_protocol;
	if (traffic->is_framed)
		return state->protocol ? READ_COPY_MAX_SZ : 0;
	if (starts_http1(word, sz))
		state->copy_left_sz[is_write] = is_write ? WRITE_COPY_MAX_SZ : READ_COPY_MAX_SZ;

	__u32 allowed_sz = sz < state->copy_left_sz[is_write] ? sz : state->copy_left_sz[is_write];

	state->copy_left_sz[is_write] -= allowed_sz;
	if (!allowed_sz && starts_chunk(word))
		return sz < sizeof(word) ? sz : sizeof(word);
	return allowed_sz;
}

static __always_inline void see_read(struct thread_slot *slot, struct loop_traffic *traffic,
				     struct sock *sock, struct socket_state *state, __u64 buffer,
				     __u64 now_ns)
{
	struct transfer_record *record = &traffic->record;
	struct piece got = { buffer, record->result > 0 ? record->result : 0 };
	__u64 ids = slot->settings.subject.async_id_address;

	forget_bytes(record);
	if (got.sz) {
		traffic->copy_left_sz = copy_limit(traffic, state, TRANSFER_READ,
						   first_word(buffer, got.sz), got.sz);
		if (!state->is_tls && state->protocol != DATABASE_PROTOCOL)
			copy_whole(slot, traffic, got);
		if (record->family != AF_UNIX)
			record->arrival_ns = arrival_of_read(sock, state, got.sz);
	}
	record->is_tls = state->is_tls;
	record->last_async_id = ids ? user_word(ids + LAST_ASYNC_ID_OFFSET) : 0;
	traffic->tls_socket = state->is_tls ? (__u64)sock : 0;
	traffic->tls_fd = record->fd;
	slot->accepted_tls_read_cnt += state->is_tls && record->side == SIDE_ACCEPTED;
	traffic->callback_since_ns = now_ns;
	traffic->job_runs_left = 0;
	traffic->reply_sp = record->sp;
	if (traffic->roots.last_id)
		follow_moved_roots(slot->index);
	if (got.sz && state->protocol == DATABASE_PROTOCOL && !state->is_tls)
		send_reply(slot, traffic, TRANSFER_READ, got, traffic->callback_since_ns);
	else
		send_transfer(slot, traffic, TRANSFER_READ, traffic->callback_since_ns);
}

/* The peer may have been woken, and have run, before the call returned. `tcp` may be NULL. */
static __always_inline __u64 time_of_write(const struct thread_slot *slot, struct tcp_sock *tcp,
					   __u64 now_ns)
{
	if (slot->off_reason != OFF_PREEMPTED)
		return now_ns;
	if (now_ns < slot->cpu_mark_ns + 20000)
		return slot->off_since_ns;
	if (!tcp || slot->off_since_ns < slot->totals.start_ns)
		return now_ns;

	__u64 sent_ns = BPF_CORE_READ(tcp, tcp_wstamp_ns);

	return sent_ns > slot->totals.start_ns && sent_ns < slot->off_since_ns ? sent_ns : now_ns;
}

/*
 * What SSL_write was given for this write, where JavaScript made it. Node encrypts and writes in
 * one call, so the plaintext is still in its place.
 */
static __always_inline struct piece plaintext_of_write(const struct loop_traffic *traffic,
						       __u64 word)
{
	return traffic->holds_plaintext && traffic->record.js_entry_sp &&
			       (__u8)word != TLS_HANDSHAKE
		       ? traffic->plaintext
		       : (struct piece){ 0 };
}

static __always_inline bool starts_response(const struct transfer_record *record)
{
	return record->copied_sz >= HTTP_SLASH_SZ &&
	       (*(const __u64 *)record->bytes & HTTP_SLASH_MASK) == HTTP_SLASH;
}

/* The writer's stack is worth its cost only after long work, which may be a stall. Else 0. */
static __always_inline __u64 site_of_answer(const struct thread_slot *slot,
					    struct loop_traffic *traffic, __u64 time_ns)
{
	if (!slot->turn || traffic->sampled_turn != slot->turn || !traffic->writes_left ||
	    time_ns < slot->totals.start_ns + threshold_ns / 2)
		return 0;
	traffic->writes_left--;
	send_dispatch(slot->index, time_ns);
	return begin_operation(slot, time_ns).site;
}

/* `piece_cnt` is 0 for a plain write. */
static __always_inline void see_write(struct thread_slot *slot, struct loop_traffic *traffic,
				      struct socket_state *state, struct piece given,
				      __u64 piece_cnt, __u64 time_ns)
{
	struct transfer_record *record = &traffic->record;
	struct piece first = piece_cnt ? piece_at(given.address, 0) : given;
	__u64 word = first_word(first.address, first.sz);
	__u32 sz = record->result > 0 ? record->result : 0;

	traffic->copy_left_sz = sz ? copy_limit(traffic, state, TRANSFER_WRITE, word, sz) : 0;
	record->is_tls = state->is_tls;
	if (state->is_tls && record->side == SIDE_CONNECTED) {
		struct piece plain = plaintext_of_write(traffic, word);

		if (!state->protocol && plain.sz)
			state->protocol = recognise_protocol(first_word(plain.address, plain.sz),
							     plain.sz, true, true);
		traffic->cursor = (struct byte_cursor){ plain, .left_sz = plain.sz };
	} else if (state->protocol == DATABASE_PROTOCOL) {
		traffic->cursor = (struct byte_cursor){ first, given.address, 1, piece_cnt, sz };
	}
	if (state->protocol == DATABASE_PROTOCOL) {
		send_calls(slot, traffic, time_ns);
		return;
	}
	if (!state->is_tls || !traffic->holds_plaintext || (__u8)word == TLS_HANDSHAKE)
		forget_bytes(record);
	traffic->total_sz = piece_cnt ? 0 : given.sz;
	if (piece_cnt)
		gather_pieces(slot->index, given.address, piece_cnt);
	if (!state->is_tls && !piece_cnt) {
		copy_whole(slot, traffic, (struct piece){ given.address, sz });
	} else if (!state->is_tls) {
		record->plain_sz = sz;
		if (sz >= traffic->total_sz)
			copy_tail_if_framing(slot->index, record,
					     piece_at(given.address, piece_cnt - 1));
	}
	record->has_more = sz < traffic->total_sz;
	if (record->side == SIDE_CONNECTED && record->js_entry_sp)
		record->site = current_site(slot->index, time_ns);
	else if (traffic->roots.last_id && record->js_entry_sp && starts_response(record))
		record->root = root_of_answer(slot, traffic, time_ns);
	if (record->side == SIDE_ACCEPTED)
		record->site = site_of_answer(slot, traffic, time_ns);
	send_transfer(slot, traffic, TRANSFER_WRITE, time_ns);
}

static __always_inline struct known_fd *known_fd_at(struct loop_traffic *traffic, __u64 fd)
{
	PIN(fd);
	return &traffic->fds[fd % KNOWN_FD_CNT];
}

/* Makes the record describe a followed socket, but perhaps not its peer. Else NULL. */
static __always_inline struct sock *find_socket(struct loop_traffic *traffic, __s32 fd,
						__u64 now_ns)
{
	struct transfer_record *record = &traffic->record;
	struct known_fd *known = known_fd_at(traffic, (__u32)fd);

	if (known->sock && known->fd == fd && now_ns < known->until_ns) {
		record->inode = known->inode;
		record->side = known->side;
		record->family = known->family;
		return (struct sock *)known->sock;
	}

	struct sock *sock = stream_at((__u32)fd, &record->inode);

	if (!sock || !describe_socket(sock, record))
		return NULL;
	*known = (struct known_fd){ (__u64)sock,  now_ns + KNOWN_FD_LIFE_NS,
				    fd,		  record->inode,
				    record->side, record->family };
	return sock;
}

static __always_inline void see_socket_call(struct thread_slot *slot, struct loop_traffic *traffic,
					    const struct returning_call *call)
{
	struct transfer_record *record = &traffic->record;
	__u64 now_ns = bpf_ktime_get_ns();

	if (call->number == __NR_connect || call->number == __NR_listen)
		known_fd_at(traffic, call->arguments[0])->sock = 0;

	struct sock *sock = find_socket(traffic, (__s32)call->arguments[0], now_ns);
	struct socket_state *state = sock ? own_socket_state(sock, record) : NULL;

	if (!state || call->number == __NR_listen) {
		end_callback(slot, traffic);
		return;
	}
	record->fd = (__s32)call->arguments[0];
	record->result = (__s32)call->result;
	record->sp = call->sp;
	record->js_entry_sp = js_entry_sp_of(slot);
	record->arrival_ns = record->site = record->root = 0;
	if (record->side == SIDE_CONNECTED && call->number != __NR_read)
		describe_outgoing(slot, sock, record);
	if (call->number == __NR_read) {
		see_read(slot, traffic, sock, state, call->arguments[1], now_ns);
	} else if (call->number == __NR_connect) {
		forget_bytes(record);
		record->site = begin_operation(slot, now_ns).site;
		send_transfer(slot, traffic, TRANSFER_CONNECT, now_ns);
	} else {
		see_write(slot, traffic, state,
			  (struct piece){ call->arguments[1], call->arguments[2] },
			  call->number == __NR_writev ? call->arguments[2] : 0,
			  time_of_write(slot,
					record->family != AF_UNIX && record->side == SIDE_CONNECTED
						? (void *)sock
						: NULL,
					now_ns));
	}
}

__noinline int send_if_connected(__u32 index, __u64 watchers, __u32 fd)
{
	struct loop_traffic *traffic = traffic_at(index);
	struct thread_slot *slot = slot_at(index);

	if (!traffic || !slot || !user_word(watchers + fd * sizeof(__u64)))
		return 0;

	struct transfer_record *record = &traffic->record;
	struct sock *sock = stream_at(fd, &record->inode);

	if (!sock || !describe_socket(sock, record) || record->side != SIDE_CONNECTED)
		return 0;
	record->fd = (__s32)fd;
	forget_bytes(record);
	describe_outgoing(slot, sock, record);
	send_transfer(slot, traffic, TRANSFER_FOUND, bpf_ktime_get_ns());
	return 0;
}

/* A connection that was never given back to its pool makes no call by which it would be seen. */
__noinline int list_some_sockets(__u32 index)
{
	struct loop_traffic *traffic = traffic_at(index);
	const struct thread_slot *slot = slot_at(index);

	if (!traffic || !slot)
		return 0;

	__u64 loop = loop_address_of(slot);
	__u64 watchers = user_word(loop + LOOP_WATCHERS);
	__u32 cnt = (__u32)user_word(loop + LOOP_WATCHER_CNT);

	for (int i = 0; i < FDS_LISTED_AT_ONCE && traffic->listed_fd_cnt < cnt; i++)
		send_if_connected(index, watchers, traffic->listed_fd_cnt++);
	traffic->has_listed_sockets = traffic->listed_fd_cnt >= cnt;
	return 0;
}

static __always_inline void see_call(struct thread_slot *slot, const struct returning_call *call)
{
	struct loop_traffic *traffic = traffic_at(slot->index);

	if (!traffic)
		return;
	switch (call->number) {
	case __NR_read:
	case __NR_write:
	case __NR_writev:
	case __NR_connect:
	case __NR_listen:
		see_socket_call(slot, traffic, call);
		break;
	case __NR_close:
		known_fd_at(traffic, call->arguments[0])->sock = 0;
		forget_bytes(&traffic->record);
		traffic->record.fd = (__s32)call->arguments[0];
		send_transfer(slot, traffic, TRANSFER_CLOSE, bpf_ktime_get_ns());
		break;
	case __NR_getsockopt:
		end_callback(slot, traffic);
		if (call->arguments[1] == SOL_SOCKET && call->arguments[2] == SO_ERROR) {
			send_connected(slot->index, (__s32)call->arguments[0]);
			traffic->callback_since_ns = bpf_ktime_get_ns();
		}
		break;
	case __NR_accept4:
		known_fd_at(traffic, call->result)->sock = 0;
		end_callback(slot, traffic);
		break;
	case __NR_recvmsg:
	case __NR_recvmmsg:
	case __NR_recvfrom:
		end_callback(slot, traffic);
		break;
	CASE_EPOLL:
		end_callback(slot, traffic);
		if (!traffic->has_listed_sockets)
			list_some_sockets(slot->index);
		break;
	default:
		break;
	}
}

/* Makes the record describe the socket of the last read, if that was ciphertext. Else NULL. */
static __always_inline struct socket_state *describe_tls_socket(struct loop_traffic *traffic)
{
	struct transfer_record *record = &traffic->record;
	struct sock *sock =
		find_socket(traffic, (__s32)traffic->tls_fd, traffic->callback_since_ns);
	struct socket_state *state = bpf_map_lookup_elem(&socket_states, &traffic->tls_socket);

	if (!state || (__u64)sock != traffic->tls_socket)
		return NULL;
	record->fd = (__s32)traffic->tls_fd;
	record->is_tls = 1;
	return state;
}

/* Node hands JavaScript some plaintext of the last read. */
static __always_inline void see_delivery(struct thread_slot *slot, __s32 fd, __s64 sz, __u64 bytes)
{
	struct loop_traffic *traffic = traffic_at(slot->index);
	const struct socket_state *state = traffic ? describe_tls_socket(traffic) : NULL;

	if (state && state->protocol == DATABASE_PROTOCOL)
		send_reply(slot, traffic, TRANSFER_MORE_READ, (struct piece){ bytes, sz },
			   bpf_ktime_get_ns());
	else
		send_status_line(slot, fd, sz, bytes);
}

static __always_inline void see_parser_input(struct thread_slot *slot, __u64 parser,
					     struct piece plain)
{
	struct loop_traffic *traffic = traffic_at(slot->index);

	if (!traffic || !traffic->tls_socket || !plain.sz)
		return;

	struct transfer_record *record = &traffic->record;
	struct socket_state *state = describe_tls_socket(traffic);

	if (!state)
		return;
	forget_bytes(record);
	if (starts_http1(first_word(plain.address, plain.sz), plain.sz))
		state->copy_left_sz[TRANSFER_READ] = READ_COPY_MAX_SZ;
	traffic->copy_left_sz = state->copy_left_sz[TRANSFER_READ];
	copy_whole(slot, traffic, plain);
	state->copy_left_sz[TRANSFER_READ] = traffic->copy_left_sz;
	record->parser = parser;
	send_transfer(slot, traffic, TRANSFER_DECRYPTED, bpf_ktime_get_ns());
}

/* The socket is not known yet, so only what starts a message, a chunk or HTTP/2 is copied. */
static __always_inline void see_plaintext(struct thread_slot *slot, struct piece plain)
{
	struct loop_traffic *traffic = traffic_at(slot->index);

	if (!traffic)
		return;

	__u64 word = first_word(plain.address, plain.sz);

	forget_bytes(&traffic->record);
	traffic->copy_left_sz = starts_http1(word, plain.sz) ? WRITE_COPY_MAX_SZ
				: starts_chunk(word) || starts_http2_settings(word) ? sizeof(word)
										    : 0;
	copy_whole(slot, traffic, plain);
	traffic->holds_plaintext = 1;
	traffic->plaintext = plain;
}
