/* Has the kernel name one of its own addresses. It is attached to nothing, and run on demand. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u64 address;
char name[128];

SEC("raw_tp")
int name_address(void *context __attribute__((unused)))
{
	static const char format[] = "%ps";
	__u64 argument = address;

	return bpf_snprintf(name, sizeof(name), format, &argument, sizeof(argument)) < 0;
}
