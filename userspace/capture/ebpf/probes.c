/* Never a return probe: on some kernels, under Docker's seccomp profile, it crashes the target. */
#include "userspace/capture/ebpf/probes.h"

#include <errno.h>
#include <string.h>

#include "core/shortage.h"
#include "symbols/arch/decoder.h"
#include "symbols/v8/v8.h"
#include "userspace/target/rights.h"

#define FORWARDER_MAX_SZ 32

bool probe_attach_all(struct program *program, enum probe_handler handler,
		      const struct node_process *node, const struct module *module,
		      const uint64_t *functions, size_t cnt, struct hook *out)
{
	uint64_t file_offsets[PROBE_GROUP_MAX], mapped;
	uint8_t code[PROBE_SITE_SCAN_SZ];

	for (size_t i = 0; i < cnt; i++) {
		/* Under --use-largepages, code runs from a copy that no probe reaches. */
		if (modules_at(node->modules, module->bias + functions[i], &mapped) != module ||
		    !elf_file_read(module->elf, functions[i], code, sizeof(code)) ||
		    !elf_file_offset_of(module->elf, functions[i] + probe_site_offset(code),
					&file_offsets[i])) {
			errno = ENOENT;
			return false;
		}
	}
	return program_attach_probe(program, handler, process_pid(node->process),
				    elf_file_fd(module->elf), file_offsets, cnt, out);
}

static bool probe_attach(struct program *program, enum probe_handler handler,
			 const struct node_process *node, const struct module *module,
			 uint64_t function, struct hook *out)
{
	return probe_attach_all(program, handler, node, module, &function, 1, out);
}

/* Without a system call of its own, epoll_wait passes on to epoll_pwait, whose probe sees it. */
static bool only_passes_on(const struct module *libc, const struct elf_symbol *function,
			   uint64_t probed)
{
	uint8_t bytes[FORWARDER_MAX_SZ];
	struct machine_code code = { bytes, function->sz, function->address };

	return probed && code.sz <= sizeof(bytes) &&
	       elf_file_read(libc->elf, code.address, bytes, code.sz) &&
	       code_calls_or_jumps_to(code, probed);
}

int probes_attach_polls(struct probes *probes, struct program *program,
			const struct node_process *node, struct diag *d)
{
	static const char *const functions[POLL_FUNCTION_CNT] = { "epoll_pwait", "epoll_wait" };
	uint64_t probed = 0;

	for (size_t i = 0; i < POLL_FUNCTION_CNT; i++) {
		const struct module *libc = modules_defining(node->modules, functions[i]);
		struct elf_symbol function;

		errno = ENOENT;
		if (libc && elf_file_find(libc->elf, functions[i], &function) &&
		    (only_passes_on(libc, &function, probed) ||
		     probe_attach(program, PROBE_POLL, node, libc, function.address,
				  &probes->polls[i]))) {
			probed = function.address;
			continue;
		}

		int err = errno == EACCES ? EPERM : errno;

		probes_detach_polls(probes, program);
		if (is_shortage(err))
			return shortage_fail(d, err, "probe process %d",
					     process_pid(node->process));
		return diag_fail(d, -err, "cannot probe %s in process %d: %s; %s", functions[i],
				 process_pid(node->process), strerror(err),
				 err == EPERM
					 ? rights_advice(GUARDED_PERF).message
					 : "it takes a kernel with CONFIG_UPROBE_EVENTS, and a "
					   "Node.js that uses a shared C library");
	}
	return 0;
}

void probes_detach_polls(struct probes *probes, struct program *program)
{
	for (size_t i = 0; i < POLL_FUNCTION_CNT; i++)
		program_detach(program, &probes->polls[i]);
}

bool probes_attach_gc(struct probes *probes, struct program *program,
		      const struct node_process *node)
{
	struct v8_gc_sites sites;

	errno = ENOENT;
	if (!v8_gc_sites_find(node->node, &sites))
		return false;
	/* The start probe is attached last, so that no pause's end or kind is missed. */
	if (probe_attach(program, PROBE_GC_END, node, node->node, sites.pause_end,
			 &probes->gc[0]) &&
	    probe_attach(program, PROBE_FULL_GC, node, node->node, sites.full_collection,
			 &probes->gc[1]) &&
	    probe_attach(program, PROBE_GC_START, node, node->node, sites.pause_start,
			 &probes->gc[2]))
		return true;
	probes_detach_gc(probes, program);
	return false;
}

void probes_detach_gc(struct probes *probes, struct program *program)
{
	for (size_t i = 0; i < GC_PROBE_CNT; i++)
		program_detach(program, &probes->gc[i]);
}

/* In a library of its own, or within Node. */
static bool attach_by_name(struct program *program, enum probe_handler handler,
			   const struct node_process *node, const char *name, struct hook *out)
{
	const struct module *module = modules_defining(node->modules, name) ?: node->node;
	uint8_t first[PROBE_SITE_SCAN_SZ];
	struct elf_symbol function;

	errno = ENOENT;
	if (!elf_file_find(module->elf, name, &function))
		return false;
	/* A probe on the instruction that turns the size into an end costs three times as much. */
	if (handler == PROBE_PARSE &&
	    elf_file_read(module->elf, function.address, first, sizeof(first)))
		function.address += code_size_to_end_sz(first); /* on_parse allows for this */
	return probe_attach(program, handler, node, module, function.address, out);
}

bool probes_attach_parser(struct probes *probes, struct program *program,
			  const struct node_process *node)
{
	return attach_by_name(program, PROBE_PARSE, node, "llhttp_execute", &probes->parse);
}

bool probes_attach_plaintext(struct probes *probes, struct program *program,
			     const struct node_process *node)
{
	if (attach_by_name(program, PROBE_ENCRYPT, node, "SSL_write", &probes->encrypt) &&
	    probes_attach_parser(probes, program, node))
		return true;
	probes_detach_plaintext(probes, program);
	return false;
}

void probes_detach_plaintext(struct probes *probes, struct program *program)
{
	program_detach(program, &probes->parse);
	program_detach(program, &probes->encrypt);
}

static bool attach_exported(struct program *program, enum probe_handler handler,
			    const struct node_process *node, const char *name, struct hook *hook)
{
	struct elf_symbol function;

	return hook->link || hook->fd ||
	       (elf_file_find_exported(node->node->elf, name, &function) &&
		probe_attach(program, handler, node, node->node, function.address, hook));
}

bool probes_attach_exhaustion(struct probes *probes, struct program *program,
			      const struct watched_loop *loop)
{
	const struct node_process *node = loop->owner->node;

	return (attach_exported(program, PROBE_OUT_OF_MEMORY, node,
				"_ZN4node15OOMErrorHandlerEPKcRKN2v810OOMDetailsE",
				&probes->out_of_memory) ||
		attach_exported(program, PROBE_OUT_OF_MEMORY, node,
				"_ZN4node15OOMErrorHandlerEPKcb", &probes->out_of_memory)) &&
	       (loop->tid == process_pid(node->process) ||
		attach_exported(program, PROBE_WORKER_FULL, node,
				"_ZN4node6worker6Worker13NearHeapLimitEPvmm",
				&probes->worker_full));
}

void probes_detach_exhaustion(struct probes *probes, struct program *program)
{
	program_detach(program, &probes->out_of_memory);
	program_detach(program, &probes->worker_full);
}
