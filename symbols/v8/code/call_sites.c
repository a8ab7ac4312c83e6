#include "symbols/v8/code/call_sites.h"

#include "symbols/arch/abi.h"

#define TRANSLATIONS_INDEX 0
#define POINTS_MAX (32 * KIB)
#define FRAMES_MAX (32 * KIB)
#define TRANSLATION_STEPS_MAX (2 * MIB)
#define FUNCTION_MEMO_CNT 64
#define SLOW_PATH_MAX_SZ 128

/* These follow the InliningPositions in the deoptimization data, and the points follow them. */
struct points_header {
	uint64_t exits_start, eager_cnt, lazy_cnt;
};

struct point {
	uint64_t bytecode_offset, translation;
	uint64_t pc; /* of Turbofan's lazy points: the return offset of their call */
};

/* Those of calls are "lazy", and come last. */
struct points {
	struct point *items;
	size_t cnt, first_lazy;
	size_t exits_start;
};

static size_t smi_size(uint64_t word)
{
	return (uint32_t)v8_smi_value(word);
}

static bool read_points(const struct v8_memory *memory, const struct v8_array *fields,
			size_t code_sz, struct points *out)
{
	size_t header_index = (size_t)memory->layout->deopt.inlinings + 1;
	uint64_t address = fields->address + header_index * V8_WORD_SZ;
	struct points_header header;

	if (!process_read(memory->process, address, &header, sizeof(header)))
		return false;
	out->exits_start = smi_size(header.exits_start);
	out->first_lazy = smi_size(header.eager_cnt);
	out->cnt = out->first_lazy + smi_size(header.lazy_cnt);

	size_t sz = out->cnt * sizeof(struct point);

	if (!out->cnt || out->cnt > POINTS_MAX ||
	    out->exits_start + out->cnt * DEOPT_EXIT_SZ > code_sz ||
	    fields->cnt != header_index + (sizeof(header) + sz) / V8_WORD_SZ)
		return false;
	out->items = must_calloc(out->cnt, sizeof(struct point));
	return process_read(memory->process, address + sizeof(header), out->items, sz);
}

static int32_t exit_offset(const struct points *points, size_t index)
{
	return (int32_t)(points->exits_start + index * DEOPT_EXIT_SZ);
}

/* Makes the byte before `return_offset`, where a return address is looked up, stand for another. */
static void add_alias(struct v8_code *code, int32_t return_offset, int32_t like_offset)
{
	v8_positions *positions = &code->positions;
	struct v8_position_entry entry = { return_offset - 1,
					   v8_positions_find(positions, like_offset - 1) };

	if (positions->cnt && positions->items[positions->cnt - 1].code_offset <= entry.code_offset)
		*array_push(positions) = entry;
}

static void alias_turbofan_exits(const struct points *points, struct v8_code *code)
{
	for (size_t i = points->first_lazy; i < points->cnt; i++)
		add_alias(code, exit_offset(points, i),
			  (int32_t)MIN(smi_size(points->items[i].pc), points->exits_start));
}

/* A slow path, such as an allocation's, ends with a jump back to where it came from, and a trap. */
static void alias_slow_path(const struct v8_memory *memory, int32_t return_offset, int32_t main_end,
			    struct v8_code *code)
{
	uint8_t bytes[SLOW_PATH_MAX_SZ];
	size_t sz = process_read_some(memory->process, code->start + (uint64_t)return_offset, bytes,
				      sizeof(bytes));
	struct machine_code path = { bytes, sz, (uint64_t)return_offset };
	uint64_t target;

	if (code_find_jump_before_trap(path, &target) && (int64_t)target > 0 &&
	    (int64_t)target <= main_end)
		add_alias(code, return_offset, (int32_t)target);
}

struct maglev_reading {
	struct v8_isolate *isolate;
	const struct v8_array *literals;
	struct v8_translations translations;
	struct {
		int32_t literal;
		struct js_frame_ids ids; /* `shared` is 0 in an empty slot */
	} functions[FUNCTION_MEMO_CNT];
};

static bool function_at(struct maglev_reading *reading, int32_t literal, struct js_frame_ids *out)
{
	__auto_type memo = &reading->functions[(uint32_t)literal % FUNCTION_MEMO_CNT];
	struct v8_isolate *isolate = reading->isolate;
	struct v8_shared shared;

	if (!memo->ids.shared || memo->literal != literal) {
		if (!v8_shared_read(
			    isolate,
			    v8_array_get(&isolate->memory, reading->literals, (size_t)literal),
			    &shared))
			return false;
		memo->literal = literal;
		memo->ids = shared.ids;
	}
	*out = memo->ids;
	return true;
}

static void add_call_site(struct maglev_reading *reading, const struct point *point,
			  struct v8_call_site site, struct v8_code *code)
{
	struct v8_translated_frame frames[V8_INLINE_MAX];
	struct js_frame_ids ids[V8_INLINE_MAX] = { 0 };

	site.first_frame = (uint32_t)code->call_frames.cnt;
	site.frame_cnt = (uint32_t)v8_translation_frames(
		&reading->translations, smi_size(point->translation), frames, V8_INLINE_MAX);
	for (size_t i = 0; i < site.frame_cnt; i++) {
		if (!function_at(reading, frames[i].literal, &ids[i]))
			return;
		ids[i].bytecode_offset = frames[i].bytecode_offset;
	}
	if (!site.frame_cnt || !v8_same_function(&ids[0], &code->owner))
		return;
	for (size_t i = site.frame_cnt; i-- > 0;)
		*array_push(&code->call_frames) = ids[i];
	*array_push(&code->call_sites) = site;
}

static void add_maglev_sites(struct maglev_reading *reading, const struct points *points,
			     const v8_safepoints *safepoints, struct v8_code *code)
{
	const v8_positions *positions = &code->positions;
	int32_t main_end = positions->cnt ? positions->items[positions->cnt - 1].code_offset : 0;

	array_for_each(safepoint, safepoints) {
		size_t index = (size_t)safepoint->deopt_point;
		int32_t offset = safepoint->return_offset;

		if (safepoint->deopt_point == V8_NO_DEOPT_POINT && main_end && offset > main_end)
			alias_slow_path(&reading->isolate->memory, offset, main_end, code);
		else if (index < points->cnt && code->call_frames.cnt < FRAMES_MAX)
			add_call_site(
				reading, &points->items[index],
				(struct v8_call_site){ .return_offset = offset,
						       .exit_offset = exit_offset(points, index) },
				code);
	}
}

static void read_maglev_sites(struct v8_isolate *isolate, const struct v8_deopt_data *data,
			      const struct points *points, struct v8_code *code)
{
	struct v8_memory *memory = &isolate->memory;
	struct v8_bytes translations = { 0 };
	v8_safepoints safepoints = { 0 };

	if (memory->layout->translation_opcodes.cnt &&
	    v8_safepoints_read(memory, code->start, code->end - code->start, &safepoints) &&
	    v8_byte_array_read(memory, v8_array_get(memory, &data->fields, TRANSLATIONS_INDEX),
			       &translations)) {
		struct maglev_reading reading = {
			.isolate = isolate,
			.literals = &data->literals,
			.translations = { &memory->layout->translation_opcodes, translations.items,
					  translations.sz, TRANSLATION_STEPS_MAX },
		};

		add_maglev_sites(&reading, points, &safepoints, code);
	}
	free(translations.items);
	array_free(&safepoints);
}

void v8_call_sites_read(struct v8_isolate *isolate, const struct v8_deopt_data *data,
			struct v8_code *code)
{
	struct points points = { 0 };

	if (read_points(&isolate->memory, &data->fields, code->end - code->start, &points)) {
		if (code->kind == V8_CODE_MAGLEV)
			read_maglev_sites(isolate, data, &points, code);
		else
			alias_turbofan_exits(&points, code);
	}
	free(points.items);
}

static int compare_to_return(const void *offset, const void *site)
{
	return COMPARE(*(const int32_t *)offset,
		       ((const struct v8_call_site *)site)->return_offset);
}

static int compare_to_exit(const void *offset, const void *site)
{
	return COMPARE(*(const int32_t *)offset, ((const struct v8_call_site *)site)->exit_offset);
}

/* Calls and their exits come in the same order, and all exits after all calls. */
const struct v8_call_site *v8_call_site_at(const struct v8_code *code, uint64_t return_address)
{
	const struct v8_call_site *sites = code->call_sites.items;
	int32_t offset = (int32_t)(return_address - code->start);

	if (!code->call_sites.cnt)
		return NULL;
	return bsearch(&offset, sites, code->call_sites.cnt, sizeof(*sites),
		       offset >= sites[0].exit_offset ? compare_to_exit : compare_to_return);
}
