/* jit-code ID: prints a loaded BPF program's type, name and machine code (in hex), on one line. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static uint8_t code[1 << 20];
	struct bpf_prog_info info = { .jited_prog_len = sizeof(code),
				      .jited_prog_insns = (uintptr_t)code };
	static union bpf_attr by_id, query;

	by_id.prog_id = argc == 2 ? (uint32_t)strtoul(argv[1], NULL, 10) : 0;
	query.info.bpf_fd =
		(uint32_t)syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &by_id, sizeof(by_id));
	query.info.info_len = sizeof(info);
	query.info.info = (uintptr_t)&info;
	if (syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &query, sizeof(query))) {
		perror("bpf");
		return 1;
	}
	printf("%s %s ", info.type == BPF_PROG_TYPE_KPROBE ? "probe" : "other", info.name);
	for (size_t i = 0; i < info.jited_prog_len && i < sizeof(code); i++)
		printf("%02x", code[i]);
	return 0;
}
