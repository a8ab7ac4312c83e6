#include "symbols/libuv/stream.h"

#include <string.h>

#include "bpf/libuv/abi.h"

#define OWNER_MAX_SZ 768

/* Node's part differs by version, but a handle's first member points back at its owner. */
int stream_fd_of_owner(const struct process *process, uint64_t owner)
{
	uint8_t bytes[OWNER_MAX_SZ];
	size_t sz =
		owner % sizeof(owner) ? 0 : process_read_some(process, owner, bytes, sizeof(bytes));

	for (size_t at = 0; at + STREAM_FD + sizeof(int) <= sz; at += sizeof(owner)) {
		uint32_t type;
		int fd;

		memcpy(&type, bytes + at + HANDLE_TYPE, sizeof(type));
		memcpy(&fd, bytes + at + STREAM_FD, sizeof(fd));
		if (memcmp(bytes + at, &owner, sizeof(owner)) == 0 &&
		    (type == UV_TCP_HANDLE || type == UV_PIPE_HANDLE))
			return fd;
	}
	return -1;
}
