/*
 * The kernel's types that a BPF object names, as a small BTF file. For each type that the object
 * reads, libbpf searches all of the kernel's 130,000 or more, which took a fifth of the start.
 */
#pragma once

#include <stdbool.h>

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"

struct btf;

/*
 * Has the structs, unions and enums of `kernel` that share a name with one of `object`, and what
 * they contain. Every pointer points to void. NULL on failure; else the caller frees it.
 */
struct btf *kernel_types_select(const struct btf *kernel, const struct btf *object);

/* A file of the running kernel's types, for the option `btf_custom_path`. */
struct kernel_types {
	int fd;
	char path[32];
};

/* The file has all types so far. False with errno set. */
bool kernel_types_open(struct kernel_types *out);
/* Leaves in it only those of the object, if it can. Call it before the object is loaded. */
void kernel_types_narrow(const struct kernel_types *file, const struct btf *object);
void kernel_types_close(struct kernel_types *file);
