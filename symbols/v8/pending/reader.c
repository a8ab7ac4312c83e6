#include "symbols/v8/pending/reader.h"

#include <errno.h>

#include "core/text.h"
#include "symbols/v8/pending/pending.h"

#define HEAP_NUMBER_VALUE 8
#define SAFE_INTEGER_MAX 9007199254740992.0

int v8_pending_open(const struct v8_heap_source *source, const struct v8_offsets *offsets,
		    struct v8_pending **out, struct diag *d)
{
	struct v8_pending *reader = must_calloc(1, sizeof(*reader));
	int err = v8_view_open(source, &reader->view, d);

	reader->offsets = *offsets;
	reader->values = v8_values_new(source->layout, source->process, offsets);
	if (!err && (!reader->values || !offsets->job.current_microtask))
		err = diag_fail(d, -ENOTSUP, "it keeps properties or promises in an unknown way");
	if (err)
		v8_pending_free(reader);
	else
		*out = reader;
	return err;
}

void v8_pending_free(struct v8_pending *reader)
{
	if (!reader)
		return;
	array_free(&reader->pools);
	v8_values_free(reader->values);
	v8_view_free(reader->view);
	free(reader);
}

void pending_begin(struct v8_pending *reader, size_t read_cnt)
{
	if (reader->full_gc_cnt != reader->view->full_gc_cnt)
		v8_values_forget(reader->values);
	reader->full_gc_cnt = reader->view->full_gc_cnt;
	v8_values_begin(reader->values, reader->has_gone ? 0 : read_cnt);
}

bool pending_end(struct v8_pending *reader)
{
	if (reader->has_gone)
		return false;
	if (v8_view_is_current(reader->view))
		return true;
	v8_values_undo(reader->values);
	memset(&reader->owners, 0, sizeof(reader->owners));
	reader->has_gone = !v8_view_refresh(reader->view);
	return false;
}

static uint64_t value_at_one(struct v8_pending *reader, uint64_t value, const char *path)
{
	for (size_t sz; (sz = strcspn(path, ".|")); path += sz + (path[sz] == '.')) {
		char name[V8_NAME_MAX_CNT] = "";

		memcpy(name, path, MIN(sz, sizeof(name) - 1));
		value = *name == '@' ? v8_symbol_property(reader->values, value, name + 1)
				     : v8_property(reader->values, value, name);
	}
	return value;
}

uint64_t value_at(struct v8_pending *reader, uint64_t object, const char *path)
{
	uint64_t value = V8_NO_VALUE;

	while (path && value == V8_NO_VALUE) {
		value = value_at_one(reader, object, path);
		path = strchr(path, '|');
		path = path ? path + 1 : NULL;
	}
	return value;
}

uint64_t value_number(struct v8_pending *reader, uint64_t value)
{
	struct v8_object boxed;
	double number = 0;

	if (v8_is_smi(value))
		return (uint64_t)MAX(v8_smi_value(value), 0);
	if (v8_value_read(reader->values, value, &boxed) && boxed.type < V8_TYPE_CNT &&
	    reader->view->kinds.rules[boxed.type].kind == KIND_NUMBER)
		v8_field(&boxed, HEAP_NUMBER_VALUE, &number, sizeof(number));
	return number > 0 && number < SAFE_INTEGER_MAX ? (uint64_t)number : 0;
}

bool value_is_truthy(struct v8_pending *reader, uint64_t value)
{
	struct v8_object object;

	if (!v8_value_read(reader->values, value, &object))
		return v8_is_smi(value) && value;
	return object.type != v8_values_memory(reader->values)->layout->types.oddball ||
	       v8_value_is_true(reader->values, value);
}

bool shape_has(const struct v8_shape *shape, const char *const *names)
{
	for (; *names; names++) {
		bool is_symbol = **names == '@';
		size_t i = 0;

		while (i < shape->field_cnt &&
		       (shape->fields[i].is_symbol != is_symbol ||
			!text_equals(shape->fields[i].name, *names + is_symbol)))
			i++;
		if (i == shape->field_cnt)
			return false;
	}
	return true;
}
