#include "userspace/capture/ebpf/requests/spare_probe.h"

#include "core/clock.h"

/* A hit costs about 1.5 µs, so these are 0.15% of a core, and 4.5%. */
#define SPARE_HITS_PER_S 1000
#define NEEDED_HITS_PER_S 30000
#define WINDOW_MIN_NS (50 * NS_PER_MS)
#define PAUSE_NS (10 * NS_PER_S)

void spare_probe_place(struct spare_probe *probe)
{
	uint64_t address;
	const struct module *module = modules_at(probe->node->modules, probe->function, &address);
	bool is_placed = module && module->elf &&
			 probe_attach_all(probe->program, probe->handler, probe->node, module,
					  &address, 1, &probe->hook);

	probe->window_ns = clock_now_ns();
	probe->futile_cnt = 0;
	probe->placed_ns = is_placed ? probe->window_ns : UINT64_MAX;
	probe->paused_until_ns = is_placed ? 0 : probe->window_ns + PAUSE_NS;
}

void spare_probe_remove(struct spare_probe *probe)
{
	program_detach(probe->program, &probe->hook);
	probe->placed_ns = UINT64_MAX;
}

void spare_probe_weigh(struct spare_probe *probe, uint64_t futile_cnt, bool is_needed)
{
	uint64_t now_ns = clock_now_ns(), elapsed_ns = now_ns - probe->window_ns;

	probe->futile_cnt += futile_cnt;
	if (probe->placed_ns == UINT64_MAX) {
		if (is_needed && now_ns >= probe->paused_until_ns)
			spare_probe_place(probe);
		return;
	}
	if (elapsed_ns < WINDOW_MIN_NS)
		return;
	if (probe->futile_cnt * NS_PER_S / elapsed_ns >
	    (is_needed ? NEEDED_HITS_PER_S : SPARE_HITS_PER_S)) {
		spare_probe_remove(probe);
		probe->paused_until_ns = is_needed ? now_ns + PAUSE_NS : 0;
	}
	probe->window_ns = now_ns;
	probe->futile_cnt = 0;
}
