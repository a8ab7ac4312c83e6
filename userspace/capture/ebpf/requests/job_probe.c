#include "userspace/capture/ebpf/requests/job_probe.h"

#include "core/clock.h"

/* A hit costs about 1.5 µs, so these are 0.15% of a core, and 4.5%. */
#define SPARE_HITS_PER_S 1000
#define WANTED_HITS_PER_S 30000
#define WINDOW_MIN_NS (50 * NS_PER_MS)
#define WANTED_FOR_NS (30 * NS_PER_S)
#define PAUSE_NS (10 * NS_PER_S)

static bool is_placed(const struct job_probe *probe)
{
	return probe->hook.link || probe->hook.fd;
}

void job_probe_start(struct job_probe *probe)
{
	uint64_t address;
	const struct module *module = modules_at(probe->node->modules, probe->function, &address);

	probe->window_ns = clock_now_ns();
	probe->futile_cnt = 0;
	if (!module || !module->elf ||
	    !probe_attach_all(probe->program, PROBE_RUN_JOBS, probe->node, module, &address, 1,
			      &probe->hook))
		probe->paused_until_ns = probe->window_ns + PAUSE_NS;
}

void job_probe_stop(struct job_probe *probe)
{
	program_detach(probe->program, &probe->hook);
}

void job_probe_weigh(struct job_probe *probe, uint64_t futile_cnt, uint64_t wanted_ns)
{
	uint64_t now_ns = clock_now_ns(), elapsed_ns = now_ns - probe->window_ns;

	probe->futile_cnt += futile_cnt;
	probe->wanted_ns = MAX(probe->wanted_ns, wanted_ns);

	bool is_wanted = probe->wanted_ns && now_ns < probe->wanted_ns + WANTED_FOR_NS;

	if (!is_placed(probe) && is_wanted && now_ns >= probe->paused_until_ns) {
		job_probe_start(probe);
	} else if (is_placed(probe) && elapsed_ns >= WINDOW_MIN_NS) {
		if (probe->futile_cnt * NS_PER_S / elapsed_ns >
		    (is_wanted ? WANTED_HITS_PER_S : SPARE_HITS_PER_S)) {
			job_probe_stop(probe);
			probe->paused_until_ns = is_wanted ? now_ns + PAUSE_NS : 0;
		}
		probe->window_ns = now_ns;
		probe->futile_cnt = 0;
	}
}
