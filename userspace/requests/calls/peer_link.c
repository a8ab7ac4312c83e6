#include "userspace/requests/calls/peer_link.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "core/text.h"

#define CONNECTIONS_MAX 16384
/* So many connections to one peer are a pool, and no subscription. */
#define POOL_CONNECTIONS_MIN 3

void peer_link_free(struct peer_link *connection)
{
	array_for_each(call, &connection->calls)
		free(call->resource);
	array_free(&connection->calls);
	free(connection->last_call.resource);
	database_link_free(connection->database);
	protocol_end(&connection->session);
	free(connection);
}

void peer_link_drop(struct outbound *outbound, struct peer_link *connection)
{
	HASH_DEL(outbound->connections, connection);
	peer_link_free(connection);
}

struct peer_link *peer_link_add(struct outbound *outbound, int fd)
{
	struct peer_link *connection = must_new(struct peer_link, .fd = fd);

	protocol_choose(&connection->session, outbound->protocols, SIDE_CONNECTED, NULL);
	if (HASH_COUNT(outbound->connections) == CONNECTIONS_MAX)
		peer_link_drop(outbound, outbound->connections);
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
	HASH_ADD_INT(outbound->connections, fd, connection);
	return connection;
}

static void name_peer(const struct outbound *outbound, const struct transfer_record *record,
		      char out[PEER_SZ])
{
	char address[INET6_ADDRSTRLEN] = "";

	if (record->family == AF_UNIX) {
		text_copy_valid(out, PEER_SZ, outbound->peer_path);
		return;
	}
	inet_ntop(record->family, record->peer_address, address, sizeof(address));
	snprintf(out, PEER_SZ, record->family == AF_INET6 ? "[%s]:%u" : "%s:%u", address,
		 record->peer_port);
}

struct peer_link *peer_link_of(struct outbound *outbound, const struct transfer_record *record)
{
	struct peer_link *connection = hash_find(outbound->connections, fd, record->fd);

	if (connection && connection->inode && connection->inode != record->inode) {
		peer_link_drop(outbound, connection);
		connection = NULL;
	}
	if (!connection)
		connection = peer_link_add(outbound, record->fd);
	connection->inode = record->inode;
	if (record->call != TRANSFER_FOUND) {
		connection->is_tls = record->is_tls;
		connection->used_ns = record->header.time_ns;
	}
	if (!connection->peer[0] && record->call != TRANSFER_READ &&
	    record->call != TRANSFER_MORE_READ)
		name_peer(outbound, record, connection->peer);
	return connection;
}

bool peer_link_is_pooled(const struct outbound *outbound, const struct peer_link *connection)
{
	size_t cnt = 0;

	for (const struct peer_link *other = outbound->connections;
	     other && cnt < POOL_CONNECTIONS_MIN; other = other->hh.next)
		cnt += text_equals(other->peer, connection->peer);
	return cnt == POOL_CONNECTIONS_MIN;
}
