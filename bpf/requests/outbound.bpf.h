/*
 * Extra probes for outgoing connections. Node often connects or writes a tick after it was asked
 * to, so the caller is also noted where libuv's handle is created or reused.
 */
#pragma once

#include "bpf/requests/callers.bpf.h"
#include "bpf/requests/socket_types.bpf.h"
#include "bpf/uprobe.bpf.h"

#define SOL_SOCKET 1
#define SO_ERROR 4
#define STATUS_LINE_MARK 0x2e312f50545448ULL /* "HTTP/1." */
#define STATUS_LINE_MARK_MASK 0xffffffffffffffULL

static __always_inline __u64 loop_address_of(const struct thread_slot *slot)
{
	return slot->settings.subject.loop_time_address - LOOP_TIME -
	       slot->settings.subject.mutex_extra_sz;
}

static __always_inline struct socket_news_record news_of(const struct thread_slot *slot,
							 enum socket_news news, __s32 fd)
{
	return (struct socket_news_record){
		.header = header_for(slot, RECORD_SOCKET_NEWS, bpf_ktime_get_ns()),
		.unready_ns = slot->news_since_ns,
		.news = news,
		.fd = fd,
	};
}

/* The handle of an accepted connection is made with no JavaScript running. */
static __always_inline void send_handle_use(enum socket_news news, __u64 handle, __s32 fd)
{
	struct thread_slot *slot = current_slot();

	if (!slot)
		return;

	struct socket_news_record record = news_of(slot, news, fd);

	record.handle = handle;
	if (news != NEWS_CONNECTING)
		record.beginning = begin_operation(slot, record.header.time_ns);
	if (news == NEWS_CONNECTING || record.beginning.site)
		send(slot, &record, sizeof(record), false);
}

/* uv_tcp_init(loop, handle), and uv_tcp_connect(request, handle, ...) */
UPROBE("?uprobe", on_handle_open)
{
	const struct thread_slot *slot = current_slot();

	if (slot)
		send_handle_use(probed_argument(registers, 0) == loop_address_of(slot)
					? NEWS_OPENED
					: NEWS_CONNECTING,
				probed_argument(registers, 1), -1);
	return 0;
}

/* uv_ref(handle) */
UPROBE("?uprobe", on_handle_reuse)
{
	__u64 handle = probed_argument(registers, 0);
	__u32 type = (__u32)user_word(handle + HANDLE_TYPE);

	if (type == UV_TCP_HANDLE || type == UV_PIPE_HANDLE)
		send_handle_use(NEWS_REUSED, handle, (__s32)user_word(handle + STREAM_FD));
	return 0;
}

/* node::url::BindingData::Parse() */
UPROBE("?uprobe", on_url_parse)
{
	struct thread_slot *slot = current_slot();

	if (slot)
		slot->url_cnt++;
	send_handle_use(NEWS_URL_PARSED, 0, -1);
	return 0;
}

/* libuv learns by getsockopt() how a connect has ended. */
__noinline int send_connected(__u32 index, __s32 fd)
{
	struct thread_slot *slot = slot_at(index);

	if (!slot)
		return 0;

	struct socket_news_record record = news_of(slot, NEWS_CONNECTED, fd);

	bpf_probe_read_user(&record.error, sizeof(record.error),
			    (void *)fourth_argument_of(current_task()));
	send(slot, &record, sizeof(record), false);
	return 0;
}

__noinline int send_peer_path(__u32 index, __s32 fd, __u64 sock)
{
	struct thread_slot *slot = slot_at(index);

	if (!slot || !bpf_core_type_exists(struct unix_sock))
		return 0;

	struct socket_news_record record = news_of(slot, NEWS_PEER_PATH, fd);
	struct unix_sock *peer = (void *)BPF_CORE_READ((struct unix_sock *)sock, peer);
	struct unix_address *address = BPF_CORE_READ(peer, addr);
	__u64 sz = (__u32)BPF_CORE_READ(address, len) - sizeof(short);

	if (sz > sizeof(record.text))
		sz = sizeof(record.text);
	PIN(sz);
	if (sz <= sizeof(record.text))
		bpf_probe_read_kernel(record.text, sz,
				      (char *)address + bpf_core_field_offset(address->name) +
					      sizeof(short));
	send(slot, &record, sizeof(record), false);
	return 0;
}

/* Fills in the fields that only a connect, or a write to a connected socket, has. */
static __always_inline void describe_outgoing(struct thread_slot *slot, struct sock *sock,
					      struct transfer_record *record)
{
	record->peer_has_spoken =
		record->family != AF_UNIX && BPF_CORE_READ((struct tcp_sock *)sock, bytes_received);
	if (record->family == AF_UNIX)
		send_peer_path(slot->index, record->fd, (__u64)sock);
	else
		describe_peer(sock, record);
}

/* Only this tells a reply from a session ticket, since fetch() has a parser of its own. */
static __always_inline void send_status_line(struct thread_slot *slot, __s32 fd, __s64 sz,
					     __u64 bytes)
{
	struct socket_news_record record = news_of(slot, NEWS_DELIVERED, fd);

	if (sz >= STATUS_LINE_START_SZ &&
	    (user_word(bytes) & STATUS_LINE_MARK_MASK) == STATUS_LINE_MARK)
		bpf_probe_read_user(record.text, STATUS_LINE_START_SZ, (void *)bytes);
	send(slot, &record, sizeof(record), false);
}
