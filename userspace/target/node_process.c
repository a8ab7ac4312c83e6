#include "userspace/target/node_process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/mask/mask.h"
#include "core/shortage.h"
#include "symbols/arch/decoder.h"
#include "userspace/target/rights.h"

/* node::Start(). Runtimes that imitate Node export its addon interface, but not this. */
#define NODE_START_SYMBOL "_ZN4node5StartEiPPc"
#define VERSION_GETTER_MAX_SZ 160

void process_title(const struct process *process, char out[NODE_TITLE_SZ])
{
	int fd = openat(process_proc_fd(process), "cmdline", O_RDONLY | O_CLOEXEC);
	char line[MASK_TEXT_SZ];
	ssize_t sz = fd < 0 ? 0 : read(fd, line, sizeof(line) - 1);
	struct task_stat stat = { 0 };

	file_close(fd);
	while (sz > 0 && !line[sz - 1])
		sz--;
	for (ssize_t i = 0; i < sz; i++)
		if (!line[i] || line[i] == '\n')
			line[i] = ' ';
	line[MAX(sz, 0)] = '\0';
	if (sz <= 0)
		task_stat_read(process_proc_fd(process), "stat", &stat);
	mask_copy(MASK_COMMAND, out, NODE_TITLE_SZ, sz > 0 ? line : stat.name);
}

static bool read_version_at(const struct elf_file *elf, uint64_t address, char *out, size_t out_sz)
{
	struct {
		uint32_t major, minor, patch, padding;
	} version;

	if (!elf_file_read(elf, address, &version, sizeof(version)) || version.major < 8 ||
	    version.major > 200 || version.minor > 200 || version.patch > 200 || version.padding)
		return false;
	snprintf(out, out_sz, "%u.%u.%u", version.major, version.minor, version.patch);
	return true;
}

/* napi_get_node_version() does little but give out the address of a constant. */
static void find_version(struct node_process *node)
{
	struct elf_file *elf = node->node->elf;
	uint8_t bytes[VERSION_GETTER_MAX_SZ];
	struct elf_symbol getter;
	uint64_t address;

	if (!elf_file_find(elf, "napi_get_node_version", &getter))
		return;

	struct machine_code code = { bytes, MIN(getter.sz, sizeof(bytes)), getter.address };

	if (!elf_file_read(elf, code.address, bytes, code.sz))
		return;
	for (size_t at = 0; code_next_loaded_address(code, &at, &address);)
		if (read_version_at(elf, address, node->version, sizeof(node->version)))
			return;
}

static int fail_unseen(pid_t pid, struct diag *d)
{
	return diag_fail(d, -EACCES, "no permission to look into process %d; %s", pid,
			 rights_advice(GUARDED_CALL_CNT).message);
}

static bool is_program_refused(const struct node_process *node, int flags)
{
	int fd = openat(process_proc_fd(node->process), "exe", flags | O_CLOEXEC);
	bool is_refused = fd < 0 && (errno == EACCES || errno == EPERM);

	file_close(fd);
	return is_refused;
}

/* Node's symbols were not found, which says nothing if its files could not be read. */
static int fail_unrecognised(const struct node_process *node, struct diag *d)
{
	pid_t pid = process_pid(node->process);

	/* CAP_SYS_ADMIN and CAP_PERFMON show the mappings, but not the files behind them. */
	if (is_program_refused(node, O_PATH))
		return fail_unseen(pid, d);
	if (node->modules && !modules_all_read(node->modules) && is_program_refused(node, O_RDONLY))
		return diag_fail(
			d, -EACCES,
			"no permission to read the program of process %d; run loopscope as "
			"that file's owner, or add CAP_DAC_READ_SEARCH",
			pid);
	return node_process_fail_if_self(pid, d)
		       ?: diag_fail(d, -ENOEXEC,
				    "process %d (%.60s) is not Node.js; "
				    "`loopscope ps` lists the processes that are",
				    pid, node->title);
}

int node_process_fail_if_self(pid_t pid, struct diag *d)
{
	if (pid != getpid())
		return 0;
	return diag_fail(
		d, -ENOEXEC,
		"process %d is loopscope itself; in a container, share the target's "
		"processes (in Docker, --pid=container:APP; in kubectl debug, --target=APP)",
		pid);
}

int node_process_fail_tree(pid_t root, struct diag *d)
{
	return node_process_fail_if_self(root, d)
		       ?: diag_fail(d, -ENOEXEC,
				    "neither process %d nor any under it is Node.js; `loopscope "
				    "ps` lists the "
				    "processes that are",
				    root);
}

static int inspect(struct node_process *node, struct elf_cache *cache, struct diag *d)
{
	pid_t pid = process_pid(node->process);
	int proc_fd = process_proc_fd(node->process);
	int err = modules_open(node->process, cache, &node->modules);
	struct task_stat stat = { 0 };

	process_title(node->process, node->title);
	if (err == -EACCES || err == -EPERM)
		return fail_unseen(pid, d);
	if (is_shortage(-err))
		return shortage_fail(d, -err, "look into process %d", pid);
	if (!task_stat_read(proc_fd, "stat", &stat) || task_is_dying(&stat))
		return diag_fail(d, -ESRCH,
				 "process %d is exiting; `loopscope ps` lists the running Node.js "
				 "processes",
				 pid);
	if (!err) {
		node->node = modules_defining(node->modules, NODE_START_SYMBOL);
		node->libuv = modules_defining(node->modules, "uv_run");
	}
	if (!node->node || !node->libuv)
		return fail_unrecognised(node, d);

	char *offsets = file_read_at(proc_fd, "timens_offsets", 256, NULL);

	node->clock_offset_ns = clock_namespace_offset_ns(offsets);
	free(offsets);
	node->stack_start = stat.stack_start;
	find_version(node);
	return 0;
}

int node_process_open(pid_t pid, struct elf_cache *cache, struct node_process **out, struct diag *d)
{
	struct node_process *node = must_calloc(1, sizeof(*node));
	int err = process_open(pid, &node->process, d) ?: inspect(node, cache, d);

	if (err)
		node_process_free(node);
	else
		*out = node;
	return err;
}

void node_process_free(struct node_process *node)
{
	if (!node)
		return;
	modules_free(node->modules);
	process_free(node->process);
	free(node);
}
