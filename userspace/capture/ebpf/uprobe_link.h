/*
 * Uprobes as BPF links (Linux 6.6), which cost less per hit than perf events and can be detached in
 * parallel. The libbpf and the kernel headers of Debian 12 do not know them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The attach type that a program must be loaded with. */
#define UPROBE_LINK_ATTACH_TYPE 48

/* Also false on the first kernels that had them, where a link saw only the main thread. */
bool uprobe_links_work(void);
/* The link's descriptor, or -1 with errno set. */
int uprobe_link_create(int program_fd, pid_t pid, const char *path, const uint64_t *file_offsets,
		       size_t cnt);
