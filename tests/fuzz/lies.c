#include "tests/fuzz/lies.h"

#include <string.h>
#include <sys/uio.h>

#include "core/memory.h"

#include "tests/fuzz/fuzz.h"

#define WORD_SZ sizeof(uint64_t)

static struct {
	bool is_lying;
	struct lie lies[LIES_MAX];
	struct {
		uint64_t address, value;
	} told[LIES_MAX];
	size_t lie_cnt, told_cnt;
	struct read_counts usual, reads;
	unsigned int phase;
} world;

ssize_t __real_process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_cnt,
				const struct iovec *remote, unsigned long remote_cnt,
				unsigned long flags);
__typeof__(__real_process_vm_readv) __wrap_process_vm_readv;

static uint64_t falsified(const struct lie *lie, uint64_t truth, uint64_t read_address)
{
	const uint64_t choices[] = {
		truth ^ lie->value,
		lie->value,
		lie->value << 32, /* a small integer */
		truth + ((uint64_t)(int8_t)lie->value << 32),
		truth + (uint64_t)(int16_t)lie->value * WORD_SZ, /* a neighbouring object */
		read_address + 1, /* the object itself */
	};

	return choices[lie->kind % ARRAY_SIZE(choices)];
}

static void falsify(uint8_t *bytes, uint64_t address, size_t sz)
{
	size_t read = world.reads.by_phase[world.phase]++;
	size_t read_cnt = MAX(world.usual.by_phase[world.phase], 1);

	for (const struct lie *lie = world.lies; lie < world.lies + world.lie_cnt; lie++) {
		uint64_t offset = lie->word % MAX(sz / WORD_SZ, 1) * WORD_SZ, truth = 0;

		if (lie->phase % LIE_PHASE_CNT != world.phase || lie->read % read_cnt != read)
			continue;
		memcpy(&truth, bytes + offset, MIN(sz, WORD_SZ));
		world.told[world.told_cnt].address = address + offset;
		world.told[world.told_cnt++].value = falsified(lie, truth, address);
	}
	for (size_t i = 0; i < world.told_cnt; i++) {
		uint64_t offset = world.told[i].address - address;

		if (offset < sz)
			memcpy(bytes + offset, &world.told[i].value, MIN(sz - offset, WORD_SZ));
	}
}

ssize_t __wrap_process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_cnt,
				const struct iovec *remote, unsigned long remote_cnt,
				unsigned long flags)
{
	ssize_t got = __real_process_vm_readv(pid, local, local_cnt, remote, remote_cnt, flags);

	if (got > 0 && world.is_lying)
		falsify(local->iov_base, (uintptr_t)remote->iov_base,
			MIN((size_t)got, local->iov_len));
	return got;
}

void lies_seed(uint8_t subject)
{
	for (uint8_t phase = 0; phase < LIE_PHASE_CNT; phase++) {
		uint8_t seed[1 + sizeof(struct lie)] = { subject, phase, 0, 40, 0, 1 };

		fuzz_seed(seed, sizeof(seed));
	}
}

void lies_begin(const void *lies, size_t sz, struct read_counts usual)
{
	memset(&world, 0, sizeof(world));
	world.is_lying = true;
	world.usual = usual;
	world.lie_cnt = MIN(sz / sizeof(struct lie), LIES_MAX);
	if (world.lie_cnt)
		memcpy(world.lies, lies, world.lie_cnt * sizeof(struct lie));
}

bool lies_enter(unsigned int phase)
{
	world.phase = phase;
	for (size_t i = 0; i < world.lie_cnt; i++)
		if (world.lies[i].phase % LIE_PHASE_CNT == phase)
			return true;
	return false;
}

struct read_counts lies_end(void)
{
	world.is_lying = false;
	return world.reads;
}
