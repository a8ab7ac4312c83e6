#include "userspace/capture/ebpf/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/file.h"
#include "core/histogram.h"
#include "loopscope.skel.h"

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"
#define SLOTS_SZ (THREAD_SLOT_CNT * sizeof(struct thread_slot))

_Static_assert(HISTOGRAM_BUCKET_CNT <= TURN_BUCKET_CNT, "the kernel side must have every bucket");

struct program {
	struct loopscope_bpf *skeleton;
	struct thread_slot *slots;
};

static int print_if_debugging(enum libbpf_print_level level, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));

static int print_if_debugging(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level == LIBBPF_WARN && getenv("LOOPSCOPE_DEBUG")
		       ? vfprintf(stderr, format, arguments)
		       : 0;
}

static int word_failure(int err, const char *step, struct diag *d)
{
	if (err == -EPERM)
		return diag_fail(d, -EPERM,
				 "no permission to %s the BPF program; run loopscope as root "
				 "(sudo), or with CAP_SYS_ADMIN and CAP_SYS_PTRACE",
				 step);
	return diag_fail(d, -ENOTSUP,
			 "this kernel refused to %s the BPF program (%s); it takes Linux 5.8 or "
			 "later with BPF tracing, and LOOPSCOPE_DEBUG=1 shows the details",
			 step, strerror(-err));
}

static int load(struct program *program, uint64_t threshold_ns, struct diag *d)
{
	struct loopscope_bpf *skeleton = loopscope_bpf__open();

	program->skeleton = skeleton;
	if (!skeleton)
		return word_failure(-errno, "open", d);
	skeleton->rodata->threshold_ns = threshold_ns;
	for (unsigned int i = 0; i < TURN_BUCKET_CNT; i++)
		skeleton->rodata->turn_bucket_floors[i] =
			i < HISTOGRAM_BUCKET_CNT ? (int64_t)histogram_bucket_floor_ns(i)
						 : INT64_MAX;

	int err = loopscope_bpf__load(skeleton);

	if (err)
		return word_failure(err, "load", d);

	void *slots = mmap(NULL, SLOTS_SZ, PROT_READ | PROT_WRITE, MAP_SHARED,
			   bpf_map__fd(skeleton->maps.slots), 0);

	if (slots == MAP_FAILED)
		return word_failure(-errno, "share memory with", d);
	program->slots = slots;
	err = loopscope_bpf__attach(skeleton);
	return err ? word_failure(err, "attach", d) : 0;
}

int program_load(uint64_t threshold_ns, struct program **out, struct diag *d)
{
	if (access(KERNEL_BTF_PATH, R_OK) != 0)
		return diag_fail(d, -ENOTSUP,
				 "this kernel has no BTF (" KERNEL_BTF_PATH " is missing); mount "
				 "/sys, or boot a kernel built with CONFIG_DEBUG_INFO_BTF");
	libbpf_set_print(print_if_debugging);

	struct program *program = must_calloc(1, sizeof(*program));
	int err = load(program, threshold_ns, d);

	if (err)
		program_free(program);
	else
		*out = program;
	return err;
}

void program_free(struct program *program)
{
	if (!program)
		return;
	if (program->slots)
		munmap(program->slots, SLOTS_SZ);
	loopscope_bpf__destroy(program->skeleton);
	free(program);
}

int program_records_fd(const struct program *program)
{
	return bpf_map__fd(program->skeleton->maps.records);
}

int program_pace_requests_fd(const struct program *program)
{
	return bpf_map__fd(program->skeleton->maps.pace_requests);
}

struct thread_slot *program_slot(const struct program *program, uint32_t index)
{
	return &program->slots[index];
}

int program_follow(struct program *program, uint32_t kernel_tid, uint32_t index)
{
	int err = bpf_map_update_elem(bpf_map__fd(program->skeleton->maps.slot_indexes),
				      &kernel_tid, &index, BPF_ANY);

	if (!err)
		program->skeleton->bss->thread_filter[kernel_tid % THREAD_FILTER_SZ]++;
	return err;
}

void program_unfollow(struct program *program, uint32_t kernel_tid)
{
	if (!bpf_map_delete_elem(bpf_map__fd(program->skeleton->maps.slot_indexes), &kernel_tid))
		program->skeleton->bss->thread_filter[kernel_tid % THREAD_FILTER_SZ]--;
}

bool program_describe(struct program *program, pid_t tid, struct task_facts *out)
{
	program->skeleton->bss->described_tid = (uint32_t)tid;

	int fd = bpf_iter_create(bpf_link__fd(program->skeleton->links.describe_task));
	ssize_t sz = -1;

	/* The kernel gives up after a million tasks with no output, and goes on when asked. */
	while (fd >= 0 && (sz = read(fd, out, sizeof(*out))) < 0 &&
	       (errno == EAGAIN || errno == EINTR))
		;
	file_close(fd);
	return sz == sizeof(*out);
}

struct bpf_link *program_attach_tick(struct program *program, int perf_fd)
{
	return bpf_program__attach_perf_event(program->skeleton->progs.on_tick, perf_fd);
}

struct bpf_link *program_attach_probe(struct program *program, enum probe_handler handler,
				      pid_t pid, int binary_fd, uint64_t file_offset)
{
	const struct loopscope_bpf *skeleton = program->skeleton;
	const struct bpf_program *handlers[] = {
		[PROBE_POLL] = skeleton->progs.on_poll,
		[PROBE_GC_START] = skeleton->progs.on_gc_start,
		[PROBE_GC_END] = skeleton->progs.on_gc_end,
		[PROBE_FULL_GC] = skeleton->progs.on_full_gc,
	};
	char path[32];

	/* The very file that is mapped, wherever it lives and even if it has been deleted. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", binary_fd);
	return bpf_program__attach_uprobe(handlers[handler], false, pid, path, file_offset);
}
