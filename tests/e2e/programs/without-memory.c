/* Runs a command that can read no other process's memory, as under Yama. */
#define REFUSED_CALL SYS_process_vm_readv
// NOLINTNEXTLINE(bugprone-suspicious-include): the same program, for another call
#include "../../accuracy/without-perf.c"
