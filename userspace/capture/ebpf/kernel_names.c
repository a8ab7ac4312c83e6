#include "userspace/capture/ebpf/kernel_names.h"

#include <bpf/bpf.h>

#include "core/memory.h"
#include "kernel_names.skel.h"

static void *open_program(void)
{
	return kernel_names_bpf__open_and_load();
}

static char *name_address(void *context, uint64_t address)
{
	struct kernel_names_bpf *program = context;
	struct bpf_test_run_opts run = { .sz = sizeof(run) };

	program->bss->address = address;
	if (bpf_prog_test_run_opts(bpf_program__fd(program->progs.name_address), &run) ||
	    run.retval)
		return NULL;
	return program->bss->name;
}

static void close_program(void *program)
{
	kernel_names_bpf__destroy(program);
}

struct kernel_symbols *kernel_symbols_through_bpf(void)
{
	static const struct kernel_namer namer = { open_program, name_address, close_program };

	return kernel_symbols_through(&namer);
}
