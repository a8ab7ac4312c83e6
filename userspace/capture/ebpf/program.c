#include "userspace/capture/ebpf/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "allocations.skel.h"
#include "bpf/requests/socket_records.h"
#include "core/clock.h"
#include "core/file.h"
#include "core/histogram.h"
#include "core/shortage.h"
#include "loopscope.skel.h"
#include "userspace/capture/ebpf/hook_trial.h"
#include "userspace/capture/ebpf/kernel_types.h"
#include "userspace/capture/ebpf/locked_memory.h"
#include "userspace/capture/ebpf/uprobe_link.h"
#include "userspace/target/rights.h"

/* Below this, the watcher's looks would cost more than the scheduler hooks. */
#define UNHOOKED_THRESHOLD_MIN_NS (15 * NS_PER_MS)
/* With this ring, all but --requests fits in the 8 MiB of locked memory that systemd grants. */
#define SMALL_RING_SZ (2 * MIB)
#define SLOTS_SZ (THREAD_SLOT_CNT * sizeof(struct thread_slot))

_Static_assert(HISTOGRAM_BUCKET_CNT <= TURN_BUCKET_CNT, "the kernel side must have every bucket");

struct program {
	struct loopscope_bpf *skeleton;
	struct allocations_bpf *allocations; /* NULL until it is needed */
	struct thread_slot *slots;
	struct bpf_program *handlers[PROBE_HANDLER_CNT];
	bool links_uprobes;
	bool may_unhook;
	bool has_small_ring;
	uint32_t last_hook_epoch;
	struct bpf_link *leaving; /* of on_tick, to sched_switch */
	struct disposal disposal;
};

__attribute__((format(printf, 2, 0))) static int
print_if_debugging(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level == LIBBPF_WARN && getenv("LOOPSCOPE_DEBUG")
		       ? vfprintf(stderr, format, arguments)
		       : 0;
}

static int word_failure(int err, const char *step, struct diag *d)
{
	if (is_shortage(-err))
		return shortage_fail(d, -err, "%s the BPF program", step);
	if (err == -EPERM && locked_memory_check(d))
		return -EDQUOT;
	if (err == -EPERM)
		return diag_fail(d, -EPERM, "no permission to %s the BPF program; %s", step,
				 rights_advice(GUARDED_BPF).message);
	return diag_fail(d, -ENOTSUP,
			 "this kernel refused to %s the BPF program (%s); it takes Linux 5.8 or "
			 "later with BPF tracing, and LOOPSCOPE_DEBUG=1 shows the details",
			 step, strerror(-err));
}

static void set_attach_types(struct program *program, enum probe_handler from,
			     enum probe_handler until)
{
	for (enum probe_handler i = from; program->links_uprobes && i < until; i++)
		bpf_program__set_expected_attach_type(program->handlers[i],
						      UPROBE_LINK_ATTACH_TYPE);
}

static void prepare_handlers(struct program *program)
{
	const struct loopscope_bpf *skeleton = program->skeleton;

	program->handlers[PROBE_POLL] = skeleton->progs.on_poll;
	program->handlers[PROBE_GC_START] = skeleton->progs.on_gc_start;
	program->handlers[PROBE_GC_END] = skeleton->progs.on_gc_end;
	program->handlers[PROBE_FULL_GC] = skeleton->progs.on_full_gc;
	program->handlers[PROBE_PARSE] = skeleton->progs.on_parse;
	program->handlers[PROBE_ENCRYPT] = skeleton->progs.on_encrypt;
	program->handlers[PROBE_WORK_QUEUED] = skeleton->progs.on_work_queued;
	program->handlers[PROBE_JOB_QUEUED] = skeleton->progs.on_job_queued;
	program->handlers[PROBE_WORK_RAN] = skeleton->progs.on_work_ran;
	program->handlers[PROBE_WORK_DONE] = skeleton->progs.on_work_done;
	program->handlers[PROBE_QUERY_SENT] = skeleton->progs.on_query_sent;
	program->handlers[PROBE_QUERY_ANSWERED] = skeleton->progs.on_query_answered;
	program->handlers[PROBE_HANDLE_OPEN] = skeleton->progs.on_handle_open;
	program->handlers[PROBE_HANDLE_REUSE] = skeleton->progs.on_handle_reuse;
	program->handlers[PROBE_URL_PARSE] = skeleton->progs.on_url_parse;
	program->handlers[PROBE_DELIVER] = skeleton->progs.on_deliver;
	program->handlers[PROBE_RUN_JOBS] = skeleton->progs.on_run_jobs;
	program->handlers[PROBE_HTTP2] = skeleton->progs.on_http2;
	program->handlers[PROBE_OUT_OF_MEMORY] = skeleton->progs.on_out_of_memory;
	program->handlers[PROBE_WORKER_FULL] = skeleton->progs.on_worker_full;
	program->links_uprobes = uprobe_links_work();
	set_attach_types(program, PROBE_POLL, PROBE_YOUNG_AREA);
}

static void prepare_requests(struct loopscope_bpf *skeleton, bool wanted)
{
	struct bpf_map *const maps[] = { skeleton->maps.loop_traffics, skeleton->maps.socket_states,
					 skeleton->maps.listening_ports };
	struct bpf_program *code;

	skeleton->rodata->follows_sockets = wanted;
	bpf_map__set_autocreate(skeleton->maps.caller_scratches, wanted);
	bpf_map__set_autocreate(skeleton->maps.known_sites, wanted);
	for (size_t i = 0; !wanted && i < ARRAY_SIZE(maps); i++)
		bpf_map__set_max_entries(maps[i], 1);
	if (wanted)
		bpf_object__for_each_program(code, skeleton->obj)
			bpf_program__set_autoload(code, true);
}

static struct bpf_program *look_program(const struct program *program, enum look_step step)
{
	const struct loopscope_bpf *skeleton = program->skeleton;

	return (struct bpf_program *[]){ skeleton->progs.find_waiting,
					 skeleton->progs.sight_waiting,
					 skeleton->progs.send_sleeper }[step];
}

/* A request's breakdown needs each wait, however short. */
static void prepare_looks(struct program *program, const struct engine_options *options)
{
	program->skeleton->rodata->unhooking_is_wanted =
		!options->requests.wanted && options->threshold_ns >= UNHOOKED_THRESHOLD_MIN_NS;
	for (enum look_step step = 0; step <= LOOK_SEND_SLEEPER; step++)
		bpf_program__set_autoload(look_program(program, step),
					  program->skeleton->rodata->unhooking_is_wanted);
}

static int load_beside_trial(struct program *program, const struct kernel_types *types,
			     struct diag *d)
{
	struct hook_trial trial;

	hook_trial_begin(&trial, program->links_uprobes);
	kernel_types_narrow(types, bpf_object__btf(program->skeleton->obj));

	int err = loopscope_bpf__load(program->skeleton), trial_err = hook_trial_end(&trial, d);

	return err ? word_failure(err, "load", d) : trial_err;
}

static int load(struct program *program, const struct engine_options *options,
		const struct kernel_types *types, struct diag *d)
{
	LIBBPF_OPTS(bpf_object_open_opts, opening, .btf_custom_path = types->path);
	struct loopscope_bpf *skeleton = loopscope_bpf__open_opts(&opening);

	program->skeleton = skeleton;
	if (!skeleton)
		return word_failure(-errno, "open", d);
	/* libbpf would mistake a lack of descriptors for a feature that the kernel lacks. */
	if (!descriptors_available((size_t)skeleton->skeleton->prog_cnt +
				   (size_t)skeleton->skeleton->map_cnt))
		return word_failure(-errno, "load", d);
	prepare_handlers(program);
	prepare_requests(skeleton, options->requests.wanted);
	prepare_looks(program, options);
	if (program->has_small_ring)
		bpf_map__set_max_entries(skeleton->maps.records, SMALL_RING_SZ);
	skeleton->rodata->threshold_ns = options->threshold_ns;
	for (unsigned int i = 0; i < TURN_BUCKET_CNT; i++)
		skeleton->rodata->turn_bucket_floors[i] =
			i < HISTOGRAM_BUCKET_CNT ? (int64_t)histogram_bucket_floor_ns(i)
						 : INT64_MAX;

	int err = load_beside_trial(program, types, d);

	if (err)
		return err;

	void *slots = mmap(NULL, SLOTS_SZ, PROT_READ | PROT_WRITE, MAP_SHARED,
			   bpf_map__fd(skeleton->maps.slots), 0);

	if (slots == MAP_FAILED)
		return word_failure(-errno, "share memory with", d);
	program->slots = slots;
	/* Linux 5.10 is the first to run such a program, and not every kernel has the counters. */
	program_run(program, LOOK_FIND_WAITING);
	program->may_unhook = skeleton->bss->scheduler_clock_lag_ns != 0;
	bpf_program__set_autoattach(skeleton->progs.on_switch, false);
	bpf_program__set_autoattach(skeleton->progs.on_wakeup, false);
	err = loopscope_bpf__attach(skeleton);
	if (!err && !program->may_unhook)
		err = program_hook_scheduler(program);
	return err ? word_failure(err, "attach", d) : 0;
}

int program_load(const struct engine_options *options, struct program **out, struct diag *d)
{
	if (access(KERNEL_BTF_PATH, R_OK) != 0)
		return diag_fail(d, -ENOTSUP,
				 "this kernel has no BTF (" KERNEL_BTF_PATH " is missing); mount "
				 "/sys, or boot a kernel built with CONFIG_DEBUG_INFO_BTF");
	libbpf_set_print(print_if_debugging);

	struct kernel_types types;

	if (!kernel_types_open(&types))
		return word_failure(-errno, "open", d);

	struct program *program = must_new(struct program, .disposal = DISPOSAL_EMPTY);
	int err = load(program, options, &types, d);

	if (err == -EDQUOT) {
		program_free(program);
		program = must_new(struct program, .has_small_ring = true,
				   .disposal = DISPOSAL_EMPTY);
		err = load(program, options, &types, d);
	}
	kernel_types_close(&types);
	if (err)
		program_free(program);
	else
		*out = program;
	return err;
}

int program_load_allocations(struct program *program, struct allocation_maps *out, struct diag *d)
{
	struct allocations_bpf *skeleton = allocations_bpf__open();

	program->allocations = skeleton;
	if (!skeleton)
		return word_failure(-errno, "open", d);
	program->handlers[PROBE_YOUNG_AREA] = skeleton->progs.on_young_area;
	program->handlers[PROBE_OLD_AREA] = skeleton->progs.on_old_area;
	program->handlers[PROBE_LARGE_OBJECT] = skeleton->progs.on_large_object;
	program->handlers[PROBE_BUFFER] = skeleton->progs.on_buffer;
	program->handlers[PROBE_COLLECTED] = skeleton->progs.on_collected;
	set_attach_types(program, PROBE_YOUNG_AREA, PROBE_HANDLER_CNT);

	int err = allocations_bpf__load(skeleton);

	if (err)
		return word_failure(err, "load", d);
	*out = (struct allocation_maps){ bpf_map__fd(skeleton->maps.state_indexes),
					 bpf_map__fd(skeleton->maps.states),
					 bpf_map__fd(skeleton->maps.samples) };
	return 0;
}

void program_free(struct program *program)
{
	if (!program)
		return;
	if (program->leaving)
		program_unhook_scheduler(program);
	if (program->slots)
		munmap(program->slots, SLOTS_SZ);
	for (int i = 0; program->skeleton && i < program->skeleton->skeleton->prog_cnt; i++) {
		struct bpf_link **link = program->skeleton->skeleton->progs[i].link;

		program_detach(program, &(struct hook){ .link = *link });
		*link = NULL;
	}
	disposal_wait(&program->disposal);
	allocations_bpf__destroy(program->allocations);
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

int program_jobs_fd(const struct program *program)
{
	return bpf_map__fd(program->skeleton->maps.job_records);
}

struct thread_slot *program_slot(const struct program *program, uint32_t index)
{
	return &program->slots[index];
}

uint64_t slot_idle_ns(const volatile struct thread_slot *slot, uint64_t now_ns)
{
	bool is_idle = slot->phase == PHASE_OFF_CPU && slot->off_reason == OFF_IDLE;

	return slot->idle_ns + (is_idle ? saturating_sub(now_ns, slot->off_since_ns) : 0);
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

int program_follow_sockets(struct program *program, uint32_t index)
{
	struct loop_traffic *fresh = must_calloc(1, sizeof(*fresh));
	int err = bpf_map_update_elem(bpf_map__fd(program->skeleton->maps.loop_traffics), &index,
				      fresh, BPF_ANY);

	free(fresh);
	return err;
}

void program_unfollow_sockets(struct program *program, uint32_t index)
{
	bpf_map_delete_elem(bpf_map__fd(program->skeleton->maps.loop_traffics), &index);
}

void program_watch_port(struct program *program, uint32_t namespace_inode, uint16_t port)
{
	bpf_map_update_elem(bpf_map__fd(program->skeleton->maps.listening_ports),
			    &(uint64_t){ listening_key(namespace_inode, port) }, &(uint8_t){ 1 },
			    BPF_ANY);
	program->skeleton->bss->port_filter[port] = 1;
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

bool program_may_unhook(const struct program *program)
{
	return program->may_unhook;
}

uint32_t program_hook_epoch(const struct program *program)
{
	return __atomic_load_n(&program->skeleton->bss->hook_epoch, __ATOMIC_RELAXED);
}

bool program_has_hooked(const struct program *program, const volatile struct thread_slot *slot)
{
	uint32_t epoch = program_hook_epoch(program);

	return epoch && (slot->hook_epoch == epoch || slot->phase == PHASE_UNSEEN);
}

int program_hook_scheduler(struct program *program)
{
	struct loopscope_bpf *skeleton = program->skeleton;

	if (program_hook_epoch(program))
		return 0;
	/* A tracepoint runs its programs in the order in which they were attached. */
	program->leaving =
		bpf_program__attach_raw_tracepoint(skeleton->progs.on_tick, "sched_switch");
	if (program->leaving)
		skeleton->links.on_switch = bpf_program__attach(skeleton->progs.on_switch);
	if (skeleton->links.on_switch)
		skeleton->links.on_wakeup = bpf_program__attach(skeleton->progs.on_wakeup);
	if (!skeleton->links.on_wakeup) {
		program_unhook_scheduler(program);
		return -errno;
	}
	__atomic_store_n(&skeleton->bss->hook_epoch, ++program->last_hook_epoch, __ATOMIC_SEQ_CST);
	return 0;
}

/* At once, since a program cannot be attached twice. The kernel does the waiting by itself. */
void program_unhook_scheduler(struct program *program)
{
	struct loopscope_bpf *skeleton = program->skeleton;
	int error = errno;

	__atomic_store_n(&skeleton->bss->hook_epoch, 0, __ATOMIC_SEQ_CST);
	/* To remove the first of a tracepoint's two programs would wait for a grace period. */
	bpf_link__destroy(skeleton->links.on_switch);
	bpf_link__destroy(program->leaving);
	bpf_link__destroy(skeleton->links.on_wakeup);
	program->leaving = skeleton->links.on_switch = skeleton->links.on_wakeup = NULL;
	errno = error;
}

struct look *program_look(const struct program *program)
{
	return &program->skeleton->bss->look;
}

uint32_t program_run(const struct program *program, enum look_step step)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);

	return bpf_prog_test_run_opts(bpf_program__fd(look_program(program, step)), &run)
		       ? 0
		       : run.retval;
}

bool program_attach_probe(struct program *program, enum probe_handler handler, pid_t pid,
			  int binary_fd, const uint64_t *file_offsets, size_t cnt, struct hook *out)
{
	const struct bpf_program *code = program->handlers[handler];
	char path[32];

	/* The very file that is mapped, wherever it lives and even if it has been deleted. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", binary_fd);
	*out = (struct hook){ 0 };
	if (!descriptors_available(2))
		return false;
	if (!program->links_uprobes) {
		out->link = bpf_program__attach_uprobe(code, false, pid, path, file_offsets[0]);
		return out->link != NULL;
	}

	int fd = uprobe_link_create(bpf_program__fd(code), pid, path, file_offsets, cnt);

	out->fd = MAX(fd, 0);
	return fd >= 0;
}

bool program_groups_probes(const struct program *program)
{
	return program->links_uprobes;
}

void program_detach(struct program *program, struct hook *hook)
{
	int error = errno;

	disposal_add(&program->disposal, hook);
	errno = error;
}
