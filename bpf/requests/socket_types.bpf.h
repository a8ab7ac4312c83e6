/* The kernel's sockets: only the fields that are read, and what they say. */
#pragma once

#include "bpf/kernel.bpf.h"
#include "bpf/requests/socket_records.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};

struct net {
	struct ns_common ns;
};

typedef struct {
	struct net *net;
} possible_net_t;

struct in6_addr {
	__u32 words[4];
};

struct sock_common {
	__be32 skc_daddr;
	__be16 skc_dport;
	__u16 skc_num;
	unsigned short skc_family;
	possible_net_t skc_net;
	struct in6_addr skc_v6_daddr;
};

struct sock {
	struct sock_common __sk_common;
	__u32 sk_max_ack_backlog;
};

struct socket {
	short type;
	struct sock *sk;
};

struct tcp_sock {
	__u32 rcv_nxt, copied_seq;
	__u64 bytes_received;
	__u64 tcp_wstamp_ns; /* when it last sent a segment */
};

struct sockaddr_un {
	unsigned short sun_family;
};

struct unix_address {
	int len;
	struct sockaddr_un name[];
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct sk_buff {
	char cb[48];
};

struct tcp_skb_cb {
	__u32 seq, end_seq;
};

#pragma clang attribute pop

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SOCK_STREAM 1
#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define EAGAIN 11

static __always_inline __u64 listening_key_of(struct sock *sock)
{
	return listening_key(BPF_CORE_READ(sock, __sk_common.skc_net.net, ns.inum),
			     BPF_CORE_READ(sock, __sk_common.skc_num));
}

/* NULL unless the current thread has a stream socket there. */
static __always_inline struct sock *stream_at(__u32 fd, __u32 *inode_number)
{
	struct file *file = file_at(fd);
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	if ((BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFSOCK)
		return NULL;

	struct socket *socket = BPF_CORE_READ(file, private_data);

	*inode_number = (__u32)BPF_CORE_READ(inode, i_ino);
	return BPF_CORE_READ(socket, type) == SOCK_STREAM ? BPF_CORE_READ(socket, sk) : NULL;
}

/* An accepted socket has its listener's address. False for a pair, as stdio and IPC are. */
static __always_inline bool describe_unix_socket(struct unix_sock *sock,
						 struct transfer_record *out)
{
	if (!bpf_core_type_exists(struct unix_sock))
		return false;

	struct unix_sock *peer = (void *)BPF_CORE_READ(sock, peer);

	out->side = BPF_CORE_READ(sock, addr) ? SIDE_ACCEPTED : SIDE_CONNECTED;
	return out->side == SIDE_ACCEPTED || BPF_CORE_READ(peer, addr);
}

/* False for a socket that is not followed. */
static __always_inline bool describe_socket(struct sock *sock, struct transfer_record *out)
{
	out->family = (__u8)BPF_CORE_READ(sock, __sk_common.skc_family);
	if (out->family == AF_UNIX)
		return describe_unix_socket((struct unix_sock *)sock, out);
	if (out->family != AF_INET && out->family != AF_INET6)
		return false;
	/* An accepted socket is a copy of its listener, backlog and all. */
	out->side = BPF_CORE_READ(sock, sk_max_ack_backlog) ? SIDE_ACCEPTED : SIDE_CONNECTED;
	return true;
}

/* Of a TCP socket. */
static __always_inline void describe_peer(struct sock *sock, struct transfer_record *out)
{
	out->peer_port = __builtin_bswap16(BPF_CORE_READ(sock, __sk_common.skc_dport));
	if (out->family == AF_INET)
		bpf_core_read(out->peer_address, sizeof(__be32), &sock->__sk_common.skc_daddr);
	else if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr))
		bpf_core_read(out->peer_address, sizeof(out->peer_address),
			      &sock->__sk_common.skc_v6_daddr);
}
