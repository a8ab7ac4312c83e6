/* Has the kernel count and time the runs of BPF programs, until standard input ends. */
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	union bpf_attr request = { .enable_stats.type = BPF_STATS_RUN_TIME };

	if (syscall(SYS_bpf, BPF_ENABLE_STATS, &request, sizeof(request.enable_stats)) < 0) {
		perror("BPF_ENABLE_STATS");
		return 1;
	}
	puts("counting");
	fflush(stdout);
	while (getchar() != EOF)
		;
	return 0;
}
