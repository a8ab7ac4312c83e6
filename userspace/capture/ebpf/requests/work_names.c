/* Says what a piece of work in libuv's pool is, by native code alone. */
#include "userspace/capture/ebpf/requests/pool_memory.h"

#include <stdio.h>
#include <unistd.h>

#define KNOWN_JOBS_MAX 128
#define FILE_PREFIX "file "
/* In ThreadPoolWork's table: two destructors, and then DoThreadPoolWork(). */
#define VTABLE_ROUTINE 16
#define NODE_API_SCAN_WORDS 24

/* By uv_fs_type, which only ever grows. */
static const char *const file_works[] = {
	"file work",	 "file open",	   "file close",   "file read",	    "file write",
	"file sendfile", "file stat",	   "file lstat",   "file fstat",    "file ftruncate",
	"file utime",	 "file futime",	   "file access",  "file chmod",    "file fchmod",
	"file fsync",	 "file fdatasync", "file unlink",  "file rmdir",    "file mkdir",
	"file mkdtemp",	 "file rename",	   "file scandir", "file link",	    "file symlink",
	"file readlink", "file chown",	   "file fchown",  "file realpath", "file copyfile",
	"file lchown",	 "file opendir",   "file readdir", "file closedir", "file statfs",
	"file mkstemp",	 "file lutime",
};

/* The first whose `part` is in the mangled name of a job's DoThreadPoolWork(). */
static const struct job_rule {
	const char *part;
	enum work_class work_class;
	const char *text;
	bool has_path;
} job_rules[] = {
	{ "PBKDF2Traits", WORK_CRYPTO, "pbkdf2", false },
	{ "ScryptTraits", WORK_CRYPTO, "scrypt", false },
	{ "Argon2Traits", WORK_CRYPTO, "argon2", false },
	{ "KeyGenJob", WORK_CRYPTO, "key generation", false },
	{ "PrimeTraits", WORK_CRYPTO, "prime numbers", false },
	{ "RandomBytesTraits", WORK_CRYPTO, "random bytes", false },
	{ "SignTraits", WORK_CRYPTO, "signatures", false },
	{ "CipherJob", WORK_CRYPTO, "encryption", false },
	{ "4node6crypto", WORK_CRYPTO, "crypto", false },
	{ "ZlibContext", WORK_COMPRESSION, "zlib", false },
	{ "Brotli", WORK_COMPRESSION, "Brotli", false },
	{ "Zstd", WORK_COMPRESSION, "zstd", false },
	{ "2fs11ReadFileJob", WORK_FILE, "file read", true },
	{ "2fs12WriteFileJob", WORK_FILE, "file write", true },
	{ "4node2fs", WORK_FILE, "file work", false },
	{ "4node6sqlite", WORK_OTHER, "SQLite", false },
	{ "6uvimpl4Work", WORK_ADDON, "an addon", false },
	{ "", WORK_OTHER, "unknown work", false },
};

struct known_job {
	uint64_t routine, vtable;
	struct job_rule rule;
	char addon[WORK_NAME_SZ];
};

struct work_names {
	const struct pool_memory *memory;
	struct known_job jobs[KNOWN_JOBS_MAX];
	size_t job_cnt;
};

struct work_names *work_names_new(const struct pool_memory *memory)
{
	struct work_names *names = must_calloc(1, sizeof(*names));

	names->memory = memory;
	return names;
}

void work_names_free(struct work_names *names)
{
	free(names);
}

/* NULL unless `pc` is code of a native addon. */
static const struct module *addon_at(const struct node_process *node, uint64_t pc)
{
	uint64_t address;
	const struct module *module = modules_at(node->modules, pc, &address);
	const char *extension = module ? strrchr(module->path, '.') : NULL;

	return module != node->node && text_equals(extension, ".node") ? module : NULL;
}

/* Empty unless it is a function of Node's. */
static const char *mangled_name_at(const struct node_process *node, uint64_t pc)
{
	struct elf_symbol function;

	return elf_file_function_at(node->node->elf, pc - node->node->bias, &function)
		       ? function.name
		       : "";
}

static void name_job(const struct node_process *node, struct known_job *job)
{
	const struct module *addon = addon_at(node, job->routine);
	const struct job_rule *rule = job_rules;
	char package[PACKAGE_NAME_SZ], text[WORK_NAME_SZ];
	const char *mangled = "";

	if (addon) {
		snprintf(text, sizeof(text), "the addon %s",
			 text_package_of(addon->path, package) ? package
							       : text_basename(addon->path));
		text_copy_valid(job->addon, sizeof(job->addon), text);
		job->rule = (struct job_rule){ .work_class = WORK_ADDON, .text = job->addon };
		return;
	}
	if (job->vtable)
		mangled = mangled_name_at(
			node, process_read_word(node->process, job->vtable + VTABLE_ROUTINE));
	while (!strstr(mangled, rule->part))
		rule++;
	job->rule = *rule;
}

static const struct job_rule *job_rule_of(struct work_names *names, const struct work_facts *work)
{
	const struct node_process *node = names->memory->node;

	/* Only Node's own jobs have a vtable; for any other work that word is arbitrary. */
	for (struct known_job *job = names->jobs; job < names->jobs + names->job_cnt; job++)
		if (job->routine == work->job_routine &&
		    (!job->vtable || job->vtable == work->job_vtable))
			return &job->rule;
	if (names->job_cnt == KNOWN_JOBS_MAX)
		return &job_rules[ARRAY_SIZE(job_rules) - 1];

	struct known_job *job = &names->jobs[names->job_cnt++];

	job->routine = work->job_routine;
	if (strstr(mangled_name_at(node, job->routine), "14ThreadPoolWork12ScheduleWork"))
		job->vtable = work->job_vtable;
	name_job(node, job);
	return &job->rule;
}

struct work_name work_names_get(struct work_names *names, const struct work_facts *work)
{
	struct work_name name = { WORK_DNS, "name lookup", NULL };
	const struct job_rule *rule;

	switch (pool_memory_kind(names->memory, work->done)) {
	case WORK_KIND_FILE:
		name.work_class = WORK_FILE;
		name.text =
			file_works[work->file_type < ARRAY_SIZE(file_works) ? work->file_type : 0];
		break;
	case WORK_KIND_JOB:
		rule = job_rule_of(names, work);
		name = (struct work_name){ rule->work_class, rule->text, NULL };
		break;
	default:
		break;
	}
	if (name.work_class == WORK_FILE)
		name.call = name.text + strlen(FILE_PREFIX);
	return name;
}

/* Node-API's job holds the addon's function among its last fields. */
static void find_addon_routine(const struct node_process *node, struct work_facts *work)
{
	uint64_t words[NODE_API_SCAN_WORDS];
	size_t sz = process_read_some(node->process, work->address + JOB_WORK_END, words,
				      sizeof(words));

	for (size_t i = 0; i < sz / sizeof(words[0]); i++) {
		if (addon_at(node, words[i])) {
			work->job_routine = words[i];
			return;
		}
	}
}

static void read_job_path(const struct pool_memory *memory, struct work_facts *work)
{
	struct {
		uint64_t bytes, sz;
	} path;

	if (!process_read(memory->node->process, work->address + FILE_JOB_PATH, &path,
			  sizeof(path)))
		return;
	pool_memory_read_name(memory, path.bytes, work->name);
	if (strlen(work->name) != MIN(path.sz, OPERATION_NAME_SZ - 1))
		work->name[0] = '\0';
}

static void read_descriptor_path(const struct process *process, struct work_facts *work)
{
	char link[32];

	snprintf(link, sizeof(link), "fd/%d", work->fd);

	ssize_t sz = readlinkat(process_proc_fd(process), link, work->name, OPERATION_NAME_SZ - 1);

	work->name[MAX(sz, 0)] = '\0';
}

void work_names_complete(struct work_names *names, struct work_facts *work)
{
	const struct pool_memory *memory = names->memory;
	enum work_kind kind = pool_memory_kind(memory, work->done);
	const struct job_rule *rule = kind == WORK_KIND_JOB ? job_rule_of(names, work) : NULL;
	struct work_facts completed = *work, after;

	if (kind == WORK_KIND_FILE && !work->name[0])
		read_descriptor_path(memory->node->process, &completed);
	else if (rule && rule->has_path && !work->name[0])
		read_job_path(memory, &completed);
	else if (rule && rule->work_class == WORK_ADDON && rule->part)
		find_addon_routine(memory->node, &completed);
	else
		return;
	/* If the work ended meanwhile, its memory and descriptor may have been reused. */
	if (pool_memory_describe(memory, work->address, &after) && after.done == work->done &&
	    after.job_vtable == work->job_vtable && after.file_type == work->file_type)
		*work = completed;
}

/* As Node names them. */
static const char *lookup_error(int error)
{
	static const char *const names[] = { [1] = "EAI_AGAIN",
					     [3] = "EAI_CANCELED",
					     [4] = "EAI_FAIL",
					     [7] = "ENOTFOUND",
					     [8] = "ENOTFOUND" };
	size_t index = (size_t)error - UV_FIRST_LOOKUP_ERROR;

	return index < ARRAY_SIZE(names) && names[index] ? names[index]
							 : operation_errno_name(error);
}

const char *work_names_error(enum work_kind kind, const struct work_done_record *record)
{
	if (record->status)
		return "ECANCELED";
	if (kind == WORK_KIND_FILE && record->file_result < 0)
		return operation_errno_name((int)(0U - (uint32_t)record->file_result));
	if (kind == WORK_KIND_ADDRESS_LOOKUP && record->lookup_result < 0)
		return lookup_error((int)(0U - (uint32_t)record->lookup_result));
	return NULL;
}
