#include "userspace/capture/ebpf/kernel_types.h"

#include <bpf/btf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/file.h"
#include "core/fingerprint.h"
#include "core/memory.h"

/* A name that only shares a place with a wanted one adds a type that nobody asks for. */
#define NAME_FILTER_SZ (64 * KIB)

struct selection {
	const struct btf *kernel;
	struct btf *types;
	uint32_t *new_ids; /* by the kernel's; 0: not selected */
	bool has_failed;
};

/* What follows "___" only tells an object's versions of one type apart. */
static size_t place_of_name(const struct btf *btf, const struct btf_type *type, bool has_versions)
{
	const char *name = btf__name_by_offset(btf, type->name_off) ?: "";
	const char *version = has_versions ? strstr(name, "___") : NULL;

	return fingerprint_bytes(1, name, version ? (size_t)(version - name) : strlen(name)) %
	       NAME_FILTER_SZ;
}

static bool can_be_named(const struct btf_type *type)
{
	return type->name_off && (btf_is_composite(type) || btf_is_any_enum(type));
}

/* The copy still refers to other types by the kernel's ids. */
static uint32_t select_type(struct selection *selection, uint32_t id)
{
	if (id && !selection->new_ids[id]) {
		int new_id = btf__add_type(selection->types, selection->kernel,
					   btf__type_by_id(selection->kernel, id));

		selection->has_failed |= new_id < 0;
		selection->new_ids[id] = (uint32_t)MAX(new_id, 0);
	}
	return selection->new_ids[id];
}

/* Where a type refers to the `index`th of those that it is made of. NULL after the last. */
static uint32_t *part_of(const struct btf *btf, uint32_t id, size_t index)
{
	struct btf_type *type = (struct btf_type *)btf__type_by_id(btf, id);

	if (btf_is_composite(type))
		return index < btf_vlen(type) ? &btf_members(type)[index].type : NULL;
	if (btf_is_array(type) && index < 2)
		return index ? &btf_array(type)->index_type : &btf_array(type)->type;
	return !index && (btf_is_mod(type) || btf_is_typedef(type) || btf_is_ptr(type))
		       ? &type->type
		       : NULL;
}

static void select_parts(struct selection *selection, uint32_t id)
{
	bool is_pointer = btf_is_ptr(btf__type_by_id(selection->types, id));

	for (size_t i = 0; part_of(selection->types, id, i); i++) {
		/* Adding a type moves the others. */
		uint32_t part =
			is_pointer ? 0 : select_type(selection, *part_of(selection->types, id, i));

		*part_of(selection->types, id, i) = part;
	}
}

struct btf *kernel_types_select(const struct btf *kernel, const struct btf *object)
{
	uint32_t kernel_cnt = btf__type_cnt(kernel);
	struct selection selection = { kernel, btf__new_empty(), NULL, false };

	if (!selection.types)
		return NULL;

	bool *is_wanted = must_calloc(NAME_FILTER_SZ, sizeof(*is_wanted));

	selection.new_ids = must_calloc(kernel_cnt, sizeof(*selection.new_ids));
	for (uint32_t id = 1; id < btf__type_cnt(object); id++)
		if (can_be_named(btf__type_by_id(object, id)))
			is_wanted[place_of_name(object, btf__type_by_id(object, id), true)] = true;
	for (uint32_t id = 1; id < kernel_cnt; id++) {
		const struct btf_type *type = btf__type_by_id(kernel, id);

		if (can_be_named(type) && is_wanted[place_of_name(kernel, type, false)])
			select_type(&selection, id);
	}
	for (uint32_t id = 1; id < btf__type_cnt(selection.types); id++)
		select_parts(&selection, id);
	free(selection.new_ids);
	free(is_wanted);
	if (!selection.has_failed)
		return selection.types;
	btf__free(selection.types);
	return NULL;
}

/* Even a file in memory counts against the limit on file size, whose signal would end us. */
static bool may_write(size_t sz)
{
	struct rlimit limit;

	return !getrlimit(RLIMIT_FSIZE, &limit) && sz <= limit.rlim_cur;
}

bool kernel_types_open(struct kernel_types *out)
{
	out->fd = open(KERNEL_BTF_PATH, O_RDONLY | O_CLOEXEC);
	if (out->fd >= 0)
		snprintf(out->path, sizeof(out->path), "/proc/self/fd/%d", out->fd);
	return out->fd >= 0;
}

void kernel_types_close(struct kernel_types *file)
{
	file_close(file->fd);
}

/* From Linux 6.16 the file can be mapped, which saves a copy of 6 MB. */
static struct btf *parse(int fd)
{
	struct stat status;
	size_t sz = fstat(fd, &status) ? 0 : (size_t)status.st_size;
	void *bytes = mmap(NULL, sz, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED)
		return btf__parse_raw(KERNEL_BTF_PATH);

	struct btf *types = btf__new(bytes, (uint32_t)sz);

	munmap(bytes, sz);
	return types;
}

void kernel_types_narrow(const struct kernel_types *file, const struct btf *object)
{
	struct btf *kernel = parse(file->fd);
	struct btf *types = kernel ? kernel_types_select(kernel, object) : NULL;
	uint32_t sz = 0;
	const void *bytes = types ? btf__raw_data(types, &sz) : NULL;
	int narrow_fd = bytes && may_write(sz) ? memfd_create("types", MFD_CLOEXEC) : -1;

	if (narrow_fd >= 0 && write(narrow_fd, bytes, sz) == sz)
		dup3(narrow_fd, file->fd, O_CLOEXEC);
	file_close(narrow_fd);
	btf__free(types);
	btf__free(kernel);
}
