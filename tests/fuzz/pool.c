/*
 * The input is the memory of libuv's thread pool: its variables, its work, and the top of one
 * thread's stack. It always lies at the same address, so that its pointers can lead into it.
 */
#include <sys/mman.h>

#include "tests/fuzz/fuzz.h"
#include "userspace/capture/ebpf/requests/pool_memory.h"

#define BASE UINT64_C(0x200000000000)
#define IMAGE_SZ (4 * KIB)
/* The rest of the stack is zeroes. */
#define STACK_TOP (BASE + 4 * IMAGE_SZ)
#define STACK_INPUT_SZ 64
#define WORK_SZ 512
#define LISTED_MAX 2049

/* Offsets from BASE. */
enum {
	QUEUE = 0,
	LOOKUP_QUEUE = 16,
	THREAD_CNT = 32,
	IDLE_CNT = 40,
	RUNNING_LOOKUP_CNT = 48,
	NAME = 56,
	STACK_INPUT = 128,
};

static const struct pool_landmarks landmarks = {
	.done = { 1, 2, 3, 4 },
	.queue = BASE + QUEUE,
	.lookup_queue = BASE + LOOKUP_QUEUE,
	.thread_cnt = BASE + THREAD_CNT,
	.idle_cnt = BASE + IDLE_CNT,
	.running_lookup_cnt = BASE + RUNNING_LOOKUP_CNT,
};
static struct node_process node;
static char *image;

static void put_word(size_t offset, uint64_t word)
{
	memcpy(image + offset, &word, sizeof(word));
}

/* One piece of each kind is queued, and one more runs. */
static void write_seed(void)
{
	int links = QUEUE;

	put_word(THREAD_CNT, 1);
	memcpy(image + NAME, "/a/path", sizeof("/a/path"));
	for (int i = 0; i <= WORK_KIND_CNT; i++) {
		int work = (i + 1) * WORK_SZ;

		put_word(work + offsetof(struct uv_work_image, routine), 1);
		put_word(work + offsetof(struct uv_work_image, done),
			 landmarks.done[i % WORK_KIND_CNT]);
		put_word(work + offsetof(struct uv_work_image, loop), BASE);
		put_word(work + FILE_WORK_PATH, BASE + NAME);
		put_word(work + LOOKUP_WORK_HOST, BASE + NAME);
		put_word(work + JOB_WORK_ROUTINE, (uintptr_t)write_seed);
		put_word(links, BASE + (i < WORK_KIND_CNT ? work + WORK_LINKS : QUEUE));
		links = work + WORK_LINKS;
	}
	put_word(links, BASE + links);
	put_word(STACK_INPUT, BASE + links);
	fuzz_seed(image, IMAGE_SZ);
}

static void prepare(void)
{
	static struct elf_cache *cache;
	uint64_t address;

	image = mmap((void *)BASE, STACK_TOP - BASE, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	cache = elf_cache_new();
	node.process = fuzz_self;
	fuzz_require(image != MAP_FAILED && !modules_open(fuzz_self, cache, &node.modules));
	node.node = modules_at(node.modules, (uintptr_t)prepare, &address);
	write_seed();
}

static void describe(const struct pool_memory *memory, struct work_names *names, uint64_t address)
{
	struct work_facts facts;

	pool_memory_is_queued(memory, address);
	if (!pool_memory_describe(memory, address, &facts))
		return;
	work_names_complete(names, &facts);
	fuzz_require(strnlen(facts.name, sizeof(facts.name)) < sizeof(facts.name));

	struct work_name name = work_names_get(names, &facts);

	fuzz_read_text(name.text);
	fuzz_read_text(name.call);
}

static void run(const char *data, size_t sz)
{
	struct pool_memory memory = { .node = &node, .landmarks = &landmarks };
	struct work_names *names = work_names_new(&memory);
	address_list works = { 0 };

	memset(image, 0, IMAGE_SZ);
	memcpy(image, data, MIN(sz, IMAGE_SZ));
	memcpy(image + (STACK_TOP - BASE) - STACK_INPUT_SZ, image + STACK_INPUT, STACK_INPUT_SZ);
	*array_push(&memory.stack_tops) = STACK_TOP;
	pool_memory_load(&memory);
	pool_memory_list_queued(&memory, &works);
	pool_memory_list_running(&memory, 1, &works);
	fuzz_require(works.cnt <= LISTED_MAX);
	array_for_each(address, &works)
		describe(&memory, names, *address);
	array_free(&works);
	work_names_free(names);
	pool_memory_release(&memory);
}

const struct harness pool_harness = { "pool", prepare, run, NULL };
