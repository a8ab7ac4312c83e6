#include "userspace/capture/ebpf/uprobe_link.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/file.h"
#include "core/memory.h"

/* The link_create member of union bpf_attr. */
struct link_request {
	uint32_t program_fd, target_fd, attach_type, flags;
	uint64_t path, offsets, reference_counters, cookies;
	uint32_t cnt, probe_flags, pid, padding;
};

int uprobe_link_create(int program_fd, pid_t pid, const char *path, const uint64_t *file_offsets,
		       size_t cnt)
{
	struct link_request request = {
		.program_fd = (uint32_t)program_fd,
		.attach_type = UPROBE_LINK_ATTACH_TYPE,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)file_offsets,
		.cnt = (uint32_t)cnt,
		.pid = (uint32_t)pid,
	};

	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

/* No link can be made to a directory, so the error tells how far the kernel understood. */
static bool fails_with(int program_fd, pid_t pid, int expected)
{
	return uprobe_link_create(program_fd, pid, "/", &(uint64_t){ 0 }, 1) < 0 &&
	       errno == expected;
}

bool uprobe_links_work(void)
{
	const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					    { .code = BPF_JMP | BPF_EXIT } };
	struct bpf_prog_load_opts options = { .sz = sizeof(options),
					      .expected_attach_type = UPROBE_LINK_ATTACH_TYPE };
	int fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", nothing, ARRAY_SIZE(nothing),
			       &options);
	/* The fix for the other threads came together with the refusal of a negative pid. */
	bool work = fd >= 0 && fails_with(fd, 0, EBADF) && fails_with(fd, -1, EINVAL);

	file_close(MAX(fd, -1));
	return work;
}
