#include "tests/unit/support/seeded.h"

/* SplitMix64. */
uint64_t seeded_next(struct seeded *random)
{
	uint64_t value = random->state += UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

uint64_t seeded_below(struct seeded *random, uint64_t limit)
{
	return seeded_next(random) % limit;
}

void seeded_fill(struct seeded *random, void *out, size_t sz)
{
	for (size_t i = 0; i < sz; i++)
		((uint8_t *)out)[i] = (uint8_t)seeded_next(random);
}

void seeded_damage(struct seeded *random, void *bytes, size_t sz, size_t cnt)
{
	for (size_t i = 0; sz && i < cnt; i++)
		seeded_fill(random, (uint8_t *)bytes + seeded_below(random, sz), 1);
}
