#include "userspace/capture/ebpf/locked_memory.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <sys/resource.h>

#include "core/memory.h"

/* Loading types takes the same rights as a program, and locks nothing. These are invalid. */
static bool may_use_bpf(void)
{
	return bpf_btf_load("", 1, NULL) == -EINVAL;
}

/* This struct held a map's charge, and went with the change. Vendors have backported that. */
static bool kernel_counts_maps(void)
{
	struct btf *types = btf__load_vmlinux_btf();
	bool counts = types && btf__find_by_name_kind(types, "bpf_map_memory", BTF_KIND_STRUCT) > 0;

	btf__free(types);
	return counts;
}

int locked_memory_check(struct diag *d)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY ||
	    !may_use_bpf() || !kernel_counts_maps())
		return 0;
	return diag_fail(
		d, -EDQUOT,
		"this kernel counts BPF as locked memory, and the limit of %llu KiB is too "
		"low; add CAP_SYS_RESOURCE, or lift the limit (ulimit -l)",
		(unsigned long long)limit.rlim_cur / KIB);
}
