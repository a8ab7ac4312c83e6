/* Unwinds native frames from copied registers and stack bytes, after the thread has moved on. */
#pragma once

#include "bpf/arch/machine.h"
#include "symbols/elf/modules.h"

struct stack_window {
	uint64_t address;
	const uint8_t *bytes;
	size_t sz;
};

struct unwind_input {
	struct cpu_registers registers; /* only pc and sp are certain; 0 stands for unknown */
	/* From the stack pointer up; best with the red zone, which OpenSSL's rules read. */
	struct stack_window inner;
	struct stack_window outer; /* ends just above stop_fp; empty if `inner` reaches that far */
	uint64_t stop_fp; /* the frame of the JavaScript caller or its exit frame; 0 if none */
};

struct native_frame {
	/* A return address in all but the first frame; 0 marks frames that were lost. */
	uint64_t pc;
	uint64_t sp; /* the lowest stack address that belongs to it */
};

struct unwinder;

/* `modules` must outlive the result. */
struct unwinder *unwinder_new(struct modules *modules);
void unwinder_free(struct unwinder *unwinder); /* accepts NULL */

/*
 * Fills `out`, innermost first, from the frame at pc up to and including the one whose frame
 * pointer is stop_fp, or as far as the bytes reach. Generated code is crossed by its frame pointer.
 * Where unwinding breaks off, it resumes at a chain of frame pointers that leads to stop_fp. With
 * more frames than `max`, both ends are kept.
 */
size_t unwinder_run(struct unwinder *unwinder, const struct unwind_input *input,
		    struct native_frame *out, size_t max);
